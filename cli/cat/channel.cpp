#include "cat/channel.hpp"

#include <array>
#include <cstdlib>

#include <hawser/text.hpp>

#include "common/failure.hpp"

namespace hawser::cli::cat {
namespace {

using namespace std::chrono_literals;

// The hello carries max_message, so a value that nobody else would choose identifies a cat. A greeting would
// reach other programs as a message.
constexpr std::uint64_t cats_max_message = (1 << 30) + 0xca7;
// For each step of passing on a cause.
constexpr auto patience = 2s;

}  // namespace

void Channel::identify(Options& options) {
  if (std::getenv("HAWSER_MAX_MESSAGE") == nullptr) options.max_message = cats_max_message;
}

Channel::Channel(Connection connection, const Options& options)
    : connection_(std::move(connection)),
      between_cats_(options.max_message == cats_max_message &&
                    connection_.peer_max_message() == cats_max_message) {}

template <class T>
T Channel::or_incomplete(Result<T> result) {
  if (result) return std::move(result).value();
  Error cause = result.error();
  if (between_cats_) {
    // The peer's cause may lie unread, behind data.
    std::array<std::byte, 4096> dropped{};
    const std::lock_guard lock(receiving_);
    while (!peer_failure_ && receive(dropped, patience)) {
    }
    cause = peer_failure_.value_or(cause);
  }
  throw_error(cause.within("the transfer is incomplete"));
}

void Channel::write(ConstBytes bytes) {
  // The lock is not fair, so `abort` might never get it.
  if (aborting_) fail(Errc::aborted, "the transfer was aborted");
  const std::lock_guard lock(sending_);
  or_incomplete(between_cats_ ? connection_.send(bytes) : connection_.write(bytes));
}

void Channel::end_writing() { between_cats_ ? write({}) : or_incomplete(connection_.half_close()); }

Result<std::size_t> Channel::receive(Bytes block, Deadline deadline) {
  const Result<Piece> piece = connection_.receive_some(block, deadline);
  if (!piece) return piece.error();
  const ConstBytes header = connection_.header();
  if (header.empty()) return piece->bytes.size();
  const std::string_view cause(reinterpret_cast<const char*>(header.data()), header.size());
  return peer_failure_.emplace(Errc::connection_reset, "the peer failed: " + printable(cause));
}

std::size_t Channel::read(Bytes block) {
  std::unique_lock lock(receiving_);
  const Result<std::size_t> count = between_cats_ ? receive(block, forever) : connection_.read(block);
  lock.unlock();
  return count.is(Errc::end_of_stream) ? 0 : or_incomplete(count);
}

void Channel::check() {
  if (auto answer = connection_.check(10ms); answer.is(Errc::connection_reset)) or_incomplete(answer);
}

void Channel::close() {
  if (between_cats_) {
    // Closing would discard a cause that is still to come.
    or_incomplete(connection_.half_close());
    if (std::array<std::byte, 1> more{}; read(more) != 0)
      fail(Errc::protocol, "the peer sent data after its end");
  }
  or_incomplete(connection_.close_together());
}

void Channel::abort(std::string_view cause) {
  aborting_ = true;
  std::unique_lock lock(sending_, std::defer_lock);
  if (between_cats_ && lock.try_lock_for(patience) &&
      connection_.send(Header(cause.substr(0, Header::max_size)), ConstBytes(), patience)) {
    static_cast<void>(connection_.flush(patience));
  }
  connection_.abort();
}

}  // namespace hawser::cli::cat
