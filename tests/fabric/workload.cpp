#include "fabric/workload.hpp"

#include "os/try.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t messages_in_a_round = 8;
constexpr std::size_t counter_size = 8;

std::size_t largest_block() { return rounds(48 << 10, 256 << 10); }

}  // namespace

Workload::Workload(Connection made)
    : connection(std::move(made)),
      handle_(receive_handle(connection)),
      out_(blank(largest_block())),
      in_(blank(largest_block())) {}

Result<void> Workload::round() {
  HAWSER_TRY(exchange_messages());
  HAWSER_TRY(exchange_bulk());
  HAWSER_TRY(use_remote_memory());
  ++rounds_;
  return {};
}

Result<void> Workload::exchange_messages() {
  std::array<ConstBytes, messages_in_a_round> messages;
  for (ConstBytes& message : messages) {
    // Together they fit the window, so neither end waits for the other.
    message = payload(random_.next(), random_.size(small_window / messages.size() / 2));
    HAWSER_TRY(connection.send(message));
  }
  for (const ConstBytes message : messages) {
    HAWSER_LET(echoed, connection.receive_vector());
    require_same(echoed, message);
  }
  return {};
}

Result<void> Workload::exchange_bulk() {
  const ConstBytes content = payload(random_.next(), out_.size() - random_.below(out_.size() / 2));
  fill(out_.bytes(), content);
  HAWSER_TRY(connection.send(slice(out_, 0, content.size())));
  HAWSER_LET(size, connection.receive(in_));
  require_same(in_.bytes().first(size), content);
  return {};
}

Result<void> Workload::use_remote_memory() {
  const std::size_t offset = random_.below(out_.size() / 2);
  const ConstBytes content = payload(random_.next(), out_.size() - offset);
  fill(out_.bytes(), content);
  HAWSER_TRY(connection.put(handle_, counter_size + offset, slice(out_, 0, content.size())));
  HAWSER_TRY(connection.get(handle_, counter_size + offset, slice(in_, 0, content.size())));
  require_same(in_.bytes().first(content.size()), content);
  // An addition whose answer was lost must not be applied again.
  HAWSER_LET(before, connection.fetch_add(handle_, 0, 1));
  require_equal(before, rounds_);
  return {};
}

std::string Workload::until_reset(Where where) {
  Result<void> outcome;
  while (outcome) outcome = round();
  eventually([&] { return !buffers_busy(); }, where);
  return must_fail(outcome, Errc::connection_reset, where);
}

Result<void> mirror(Connection connection) {
  const Buffer room = blank(largest_block());
  const Guarded range(Scratch(counter_size + largest_block()));
  Grant grant = must(connection.expose(range.inside(), Access::read | Access::write | Access::device_atomic));
  send_handle(connection, grant);
  Result<void> outcome;
  while (outcome) {
    const auto size = connection.receive(room);
    outcome = size ? connection.send(slice(room, 0, *size)) : size.error();
  }
  must(grant.revoke());
  eventually([&] { return !room.busy() && !range.inside().busy(); });
  range.expect(range.inside().bytes());
  return outcome.is(Errc::end_of_stream) ? connection.close_together() : outcome;
}

void mirror_to_the_end(Connection connection, Where where) { must(mirror(std::move(connection)), where); }

void expect_sound(Connection connection, Where where) {
  Workload workload(std::move(connection));
  must(workload.round(), where);
  workload.finish(where);
}

std::string why_not_rdma(const Connection& connection, Where where) {
  const Path& path = connection.path();
  require(path.transport == Transport::tcp, "the connection fell back to TCP", where);
  const auto found = std::ranges::find(path.passed_over, Transport::rdma, &Path::PassedOver::transport);
  require(found != path.passed_over.end(), "RDMA was passed over", where);
  return found->reason;
}

}  // namespace hawser::test
