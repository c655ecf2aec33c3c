// The methods of `Connection` for headers, Buffers and remote memory.

#include <hawser/connection.hpp>

#include "connection/calls.hpp"

namespace hawser {
namespace {

using core::on;
using core::Session;
using link::Verb;
using Call = core::RemoteMemory::Call;
using Handle = std::unique_ptr<Session>;

template <class Function>
auto remotely(const Handle& session, Function function) {
  return on(session, &Session::completions, [&](auto&) { return function(session->remote_memory); });
}

// These are inlined so that the common case never builds its `Call` in memory.

[[gnu::always_inline]] inline bool do_at_once(const Handle& session, const Call& call) {
  if (!core::is_ours(session)) return false;
  [[maybe_unused]] const auto turn = session->completions.take_turn();
  return session->remote_memory.do_at_once(call);
}

[[gnu::noinline]] Result<std::uint64_t> perform(const Handle& session, Call call, Deadline deadline) {
  return remotely(session, [&](auto& memory) { return memory.perform(call, deadline); });
}

[[gnu::noinline]] Result<void> start_later(const Handle& session, Call call, std::uint64_t tag) {
  return remotely(session, [&](auto& memory) { return memory.start(call, tag); });
}

[[gnu::always_inline]] inline Result<void> move_bytes(const Handle& session, const Call& call,
                                                      Deadline deadline) {
  if (deadline.waits() && do_at_once(session, call)) return {};
  const auto moved = perform(session, call, deadline);
  return moved ? Result<void>() : moved.error();
}

[[gnu::always_inline]] inline Result<std::uint64_t> change_word(const Handle& session, Call call,
                                                                Deadline deadline) {
  std::uint64_t old = 0;
  call.local = bytes_of(old);
  if (deadline.waits() && do_at_once(session, call)) return old;
  return perform(session, call, deadline);
}

[[gnu::always_inline]] inline Result<void> start(const Handle& session, Call call, std::uint64_t tag) {
  std::uint64_t value = call.local.size();
  if (link::is_atomic(call.verb)) call.local = bytes_of(value);
  if (!core::is_ours(session) || !session->completions.has_room_at_hand() || !do_at_once(session, call)) {
    return start_later(session, call, tag);
  }
  session->completions.add_at_hand(tag, value);
  return {};
}

}  // namespace

Result<void> Connection::send(Header header, ConstBytes message, Deadline deadline, More hold) {
  return on(session_, &Session::sender, [&](core::Sender& sender) {
    return sender.send({&message, 1}, core::Sender::Framing::message, deadline, hold == more, header);
  });
}

Result<void> Connection::send(const Buffer& message, Deadline deadline) {
  return send(Header(), message, deadline);
}

Result<void> Connection::send(Header header, const Buffer& message, Deadline deadline) {
  return on(session_, &Session::sender, [&](auto& sender) { return sender.send(header, message, deadline); });
}

Result<void> Connection::send_some(Header header, const Buffer& message, Progress& progress,
                                   Deadline deadline) {
  return on(session_, &Session::sender,
            [&](auto& sender) { return sender.send_some(header, message, progress, deadline); });
}

Result<void> Connection::start_send(const Buffer& message, std::uint64_t tag, Deadline deadline) {
  return start_send(Header(), message, tag, deadline);
}

Result<void> Connection::start_send(Header header, const Buffer& message, std::uint64_t tag,
                                    Deadline deadline) {
  return on(session_, &Session::sender,
            [&](auto& sender) { return sender.start_send(header, message, tag, deadline); });
}

Result<void> Connection::withdraw() {
  return on(session_, &Session::sender, [](auto& sender) { return sender.withdraw(); });
}

Result<void> Connection::withdraw(std::uint64_t tag) {
  return on(session_, &Session::sender, [&](auto& sender) { return sender.withdraw(tag); });
}

Result<std::size_t> Connection::receive(const Buffer& buffer, Deadline deadline) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.receive(buffer, deadline); });
}

Result<std::size_t> Connection::receive_some(const Buffer& buffer, Progress& progress, Deadline deadline) {
  return on(session_, &Session::receiver,
            [&](auto& receiver) { return receiver.receive_some(buffer, progress, deadline); });
}

Result<Buffer> Connection::receive(const BufferPool& pool, Deadline deadline) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.receive(pool, deadline); });
}

Result<Incoming> Connection::start_receive(const Buffer& buffer, std::uint64_t tag, Deadline deadline) {
  return on(session_, &Session::receiver,
            [&](auto& receiver) { return receiver.start_receive(buffer, tag, deadline); });
}

ConstBytes Connection::header() const noexcept {
  return session_ ? session_->receiver.header() : ConstBytes();
}

Result<void> Connection::pin(const Buffer& buffer) {
  if (!core::is_open(session_)) return core::unusable(session_, "connection");
  return session_->remote_memory.pin(buffer);
}

Result<Grant> Connection::expose(const Buffer& range, Access access) {
  if (!core::is_open(session_)) return core::unusable(session_, "connection");
  return session_->remote_memory.expose(range, access);
}

Result<void> Connection::get(const RemoteHandle& from, std::uint64_t offset, Bytes to, Deadline deadline) {
  return move_bytes(session_, {Verb::get, from, offset, to}, deadline);
}

Result<void> Connection::get(const RemoteHandle& from, std::uint64_t offset, const Buffer& to,
                             Deadline deadline) {
  return move_bytes(session_, {Verb::get, from, offset, to.bytes(), &to}, deadline);
}

Result<void> Connection::get(std::span<const Block> batch, Deadline deadline) {
  return remotely(session_, [&](auto& memory) { return memory.perform(Verb::get, batch, deadline); });
}

Result<void> Connection::put(const RemoteHandle& to, std::uint64_t offset, ConstBytes from,
                             Deadline deadline) {
  return move_bytes(session_, {Verb::put, to, offset, {const_cast<std::byte*>(from.data()), from.size()}},
                    deadline);
}

Result<void> Connection::put(const RemoteHandle& to, std::uint64_t offset, const Buffer& from,
                             Deadline deadline) {
  return move_bytes(session_, {Verb::put, to, offset, from.bytes(), &from}, deadline);
}

Result<void> Connection::put(std::span<const Block> batch, Deadline deadline) {
  return remotely(session_, [&](auto& memory) { return memory.perform(Verb::put, batch, deadline); });
}

Result<std::uint64_t> Connection::fetch_add(const RemoteHandle& handle, std::uint64_t offset,
                                            std::uint64_t addend, Deadline deadline) {
  return change_word(session_, {Verb::fetch_add, handle, offset, {}, nullptr, addend}, deadline);
}

Result<std::uint64_t> Connection::compare_swap(const RemoteHandle& handle, std::uint64_t offset,
                                               std::uint64_t expected, std::uint64_t desired,
                                               Deadline deadline) {
  return change_word(session_, {Verb::compare_swap, handle, offset, {}, nullptr, expected, desired},
                     deadline);
}

Result<void> Connection::start_get(const RemoteHandle& from, std::uint64_t offset, const Buffer& to,
                                   std::uint64_t tag) {
  return start(session_, {Verb::get, from, offset, to.bytes(), &to}, tag);
}

Result<void> Connection::start_get(std::span<const Block> batch, std::uint64_t tag) {
  return remotely(session_, [&](auto& memory) { return memory.start(Verb::get, batch, tag); });
}

Result<void> Connection::start_put(const RemoteHandle& to, std::uint64_t offset, const Buffer& from,
                                   std::uint64_t tag) {
  return start(session_, {Verb::put, to, offset, from.bytes(), &from}, tag);
}

Result<void> Connection::start_put(std::span<const Block> batch, std::uint64_t tag) {
  return remotely(session_, [&](auto& memory) { return memory.start(Verb::put, batch, tag); });
}

Result<void> Connection::start_fetch_add(const RemoteHandle& handle, std::uint64_t offset,
                                         std::uint64_t addend, std::uint64_t tag) {
  return start(session_, {Verb::fetch_add, handle, offset, {}, nullptr, addend}, tag);
}

Result<void> Connection::start_compare_swap(const RemoteHandle& handle, std::uint64_t offset,
                                            std::uint64_t expected, std::uint64_t desired,
                                            std::uint64_t tag) {
  return start(session_, {Verb::compare_swap, handle, offset, {}, nullptr, expected, desired}, tag);
}

Result<std::span<Completion>> Connection::completions(std::span<Completion> room, Deadline deadline) {
  return on(session_, &Session::completions, [&](auto& side) { return side.take(room, deadline); });
}

}  // namespace hawser
