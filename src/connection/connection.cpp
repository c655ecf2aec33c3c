#include <hawser/connection.hpp>

#include "connection/background_close.hpp"
#include "connection/calls.hpp"
#include "os/try.hpp"

namespace hawser {
namespace {

using core::is_open;
using core::on;
using core::Session;
using core::Status;
using Framing = core::Sender::Framing;
using Handle = std::unique_ptr<Session>;

[[gnu::always_inline]] inline bool is_sound(const Session* session) {
  return core::is_ours(session) && !session->status().has(Status::any);
}

Result<void> send_list(const Handle& session, std::span<const ConstBytes> parts, Framing framing,
                       Deadline deadline, More hold) {
  return on(session, &Session::sender,
            [&](auto& sender) { return sender.send(parts, framing, deadline, hold == more); });
}

}  // namespace

Connection::Connection() noexcept = default;

Connection::Connection(Handle session) noexcept : session_(std::move(session)) {}

Connection::Connection(Connection&& other) noexcept = default;

Connection& Connection::operator=(Connection&& other) noexcept {
  Connection taken(std::move(other));
  session_.swap(taken.session_);
  return *this;
}

Connection::~Connection() {
  if (is_open(session_)) session_->closing.finish();
  if (core::is_ours(session_) && session_->status().has(Status::detached))
    core::leave_to_background(std::move(session_));
  core::dispose(session_);
}

bool Connection::send_small(ConstBytes message, More hold) {
  Session* session = session_.get();
  if (!is_sound(session)) [[unlikely]]
    return false;
  [[maybe_unused]] const auto turn = session->sender.take_turn();
  return session->sender.send_small(message, hold == more);
}

Result<void> Connection::send(std::span<const ConstBytes> parts, Deadline deadline, More hold) {
  return send_list(session_, parts, Framing::message, deadline, hold);
}

Result<void> Connection::write(std::span<const ConstBytes> parts, Deadline deadline, More hold) {
  return send_list(session_, parts, Framing::stream, deadline, hold);
}

Result<void> Connection::send_some(Header header, std::span<const ConstBytes> parts, Progress& progress,
                                   Deadline deadline, More hold) {
  if (parts.size() == 1 && header.bytes.empty() && send_small(parts.front(), hold))
    return progress = {}, Result<void>();
  return on(session_, &Session::sender, [&](auto& sender) {
    return sender.send_some(parts, Framing::message, progress, deadline, hold == more, header);
  });
}

void Connection::suspend_send(std::span<const ConstBytes> parts) {
  if (is_open(session_)) session_->sender.suspend(parts);
}

Result<std::size_t> Connection::write_some(ConstBytes bytes, Deadline deadline) {
  if (!bytes.empty() && send_small(bytes, More::no)) return bytes.size();
  return write_some(std::span(&bytes, 1), deadline);
}

Result<std::size_t> Connection::write_some(std::span<const ConstBytes> parts, Deadline deadline) {
  return on(session_, &Session::sender, [&](auto& sender) { return sender.write_some(parts, deadline); });
}

Result<Bytes> Connection::reserve(std::size_t size, Deadline deadline) {
  return on(session_, &Session::sender, [&](auto& sender) { return sender.reserve(size, deadline); });
}

Result<void> Connection::commit(std::size_t used, More hold) {
  return on(session_, &Session::sender, [&](auto& sender) { return sender.commit(used, hold == more); });
}

Result<void> Connection::flush(Deadline deadline) {
  return on(session_, &Session::sender, [&](auto& sender) { return sender.flush(deadline); });
}

Result<void> Connection::half_close() {
  return on(session_, &Session::sender, [](auto& sender) { return sender.half_close(); });
}

std::ptrdiff_t Connection::take_small(Bytes buffer) {
  Session* session = session_.get();
  if (!is_sound(session)) [[unlikely]]
    return link::Inlet::other_record;
  [[maybe_unused]] const auto turn = session->receiver.take_turn();
  return session->receiver.take_small(buffer);
}

Result<std::size_t> Connection::receive_after(std::ptrdiff_t taken, Bytes buffer, Deadline deadline) {
  return on(session_, &Session::receiver,
            [&](auto& receiver) { return receiver.receive_after(taken, buffer, deadline); });
}

Result<std::size_t> Connection::receive(std::span<const Bytes> parts, Deadline deadline) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.receive(parts, deadline); });
}

Result<std::vector<std::byte>> Connection::receive_vector(Deadline deadline) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.receive_vector(deadline); });
}

Result<std::vector<std::byte>> Connection::receive_vector(Progress& progress, Deadline deadline) {
  auto message = receive_vector(deadline);
  const std::size_t kept = is_open(session_) ? session_->receiver.bytes_kept() : 0;
  progress = {.bytes = kept, .begun = kept > 0};
  return message;
}

Result<Incoming> Connection::next(Deadline deadline) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.next(deadline); });
}

Result<Piece> Connection::receive_some(Bytes buffer, Deadline deadline) {
  return on(session_, &Session::receiver,
            [&](auto& receiver) { return receiver.receive_some(buffer, deadline); });
}

Result<std::size_t> Connection::receive_some(std::span<const Bytes> parts, Progress& progress,
                                             Deadline deadline) {
  return on(session_, &Session::receiver,
            [&](auto& receiver) { return receiver.receive_some(parts, progress, deadline); });
}

void Connection::suspend_receive(std::span<const Bytes> parts) {
  if (is_open(session_)) session_->receiver.suspend(parts);
}

Result<void> Connection::discard(Deadline deadline) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.discard(deadline); });
}

Result<std::size_t> Connection::read_after(std::ptrdiff_t taken, Bytes buffer, Deadline deadline) {
  return on(session_, &Session::receiver,
            [&](auto& receiver) { return receiver.read_after(taken, buffer, deadline); });
}

Result<std::size_t> Connection::read(std::span<const Bytes> parts, Deadline deadline) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.read(parts, deadline); });
}

Result<Piece> Connection::peek(Deadline deadline) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.peek(deadline); });
}

Result<void> Connection::consume(std::size_t count) {
  return on(session_, &Session::receiver, [&](auto& receiver) { return receiver.consume(count); });
}

Result<std::chrono::nanoseconds> Connection::check(Deadline deadline) {
  return on(session_, &Session::completions, [&](auto& side) { return side.check(deadline); });
}

Result<void> Connection::set_keepalive(std::chrono::nanoseconds keepalive) {
  if (!is_open(session_)) return core::unusable(session_, "connection");
  HAWSER_LET(checked, link::Settings::resolve({.keepalive = keepalive}));
  session_->attendant.set_keepalive(checked.keepalive);
  return {};
}

std::uint64_t Connection::signs_of_life() const noexcept {
  return core::is_ours(session_) ? session_->signs_of_life() : 0;
}

Result<void> Connection::close() {
  return close(is_open(session_) ? Deadline(session_->settings().linger) : forever);
}

Result<void> Connection::close(Deadline deadline) {
  if (!is_open(session_)) return core::unusable(session_, "connection");
  return session_->closing.close(deadline);
}

Result<void> Connection::close_together(Deadline deadline) {
  if (!is_open(session_)) return core::unusable(session_, "connection");
  return session_->closing.close(deadline, true);
}

Result<void> Connection::close_in_background() {
  auto outcome = close(no_wait);
  if (outcome.is(Errc::would_block)) core::close_in_background(*session_);
  if (outcome.is(Errc::timed_out)) session_->release();
  return outcome;
}

void Connection::abort() noexcept {
  if (core::is_ours(session_)) session_->halt({Errc::aborted, "the connection was aborted at this end"});
}

bool Connection::ready(Direction direction) {
  if (!is_open(session_)) return true;
  core::Side& side = session_->side(direction);
  [[maybe_unused]] const auto turn = side.take_turn();
  if (!side.ready()) return false;
  side.bell.settle();
  return true;
}

Result<int> Connection::descriptor(Direction direction) {
  if (!is_open(session_)) return core::unusable(session_, "connection");
  core::Side& side = session_->side(direction);
  return side.bell.expose(side.source());
}

const Path& Connection::path() const noexcept {
  static const Path none;
  return session_ ? session_->path() : none;
}

Address Connection::local_address() const noexcept {
  return session_ ? session_->meeting().local : Address();
}

Address Connection::peer_address() const noexcept { return session_ ? session_->meeting().peer : Address(); }

std::uint64_t Connection::peer_max_message() const noexcept {
  return session_ ? session_->sender.peer_max_message() : 0;
}

std::size_t Connection::max_in_place() const noexcept { return session_ ? session_->sender.max_whole() : 0; }

std::chrono::nanoseconds Connection::spin() const noexcept {
  return session_ ? session_->settings().spin : std::chrono::nanoseconds();
}

Statistics Connection::statistics() const noexcept {
  return core::is_ours(session_) ? session_->statistics() : Statistics();
}

}  // namespace hawser
