#include "connection/transfer/initiator.hpp"

#include "connection/transfer/grants.hpp"
#include "link/atomics.hpp"

namespace hawser::core {
namespace {

using link::Start;
using link::Verb;

// Short enough for requests and replies to take turns, and enough in flight to fill the largest window.
constexpr std::size_t longest_request = 1 << 20;
constexpr std::size_t most_bytes_requested = 16 << 20;
constexpr std::size_t vast_transfer = 16 << 20;
// Beyond these, operations are emulated, which needs no permit.
constexpr std::size_t most_permits = 1 << 18;

Kind kind_of(Verb verb) {
  constexpr std::array kinds{Kind::get, Kind::put, Kind::fetch_add, Kind::compare_swap};
  return kinds[static_cast<std::size_t>(verb)];
}

}  // namespace

void Initiator::start(std::shared_ptr<Transfer> transfer) {
  transfer->queued = true;
  waiting_.push_back(std::move(transfer));
}

void Initiator::abandon(Transfer& transfer) {
  if (transfer.outcome.known()) return;
  transfer.abandoned = true;
  transfer.next_span = transfer.spans.size();
  if (!link::is_atomic(transfer.verb) && transfer.spans.size() == 1 &&
      transfer.spans.front().region == nullptr) {
    context_.outbox.detach(&transfer);
    for (Request& request : requests_) {
      if (request.transfer.get() == &transfer) request.local = {nullptr, request.local.size()};
    }
  }
  std::erase_if(waiting_, [&](const auto& each) { return each.get() == &transfer; });
  transfer.queued = false;
  finish_if_done(transfer);
}

void Initiator::advance() {
  reap();
  while (!waiting_.empty() && context_.budget > 0) {
    const std::shared_ptr<Transfer> transfer = waiting_.front();
    if (transfer->next_span < transfer->spans.size() && !issue(transfer)) break;
    if (transfer->next_span < transfer->spans.size()) continue;
    waiting_.pop_front();
    transfer->queued = false;
    finish_if_done(*transfer);
  }
  if (link_holds_some_) reap();
}

void Initiator::reap() {
  link_holds_some_ = false;
  if (!posted_.empty()) {
    for (const std::uint64_t finished = context_.remote->finished(); reaped_ < finished; ++reaped_) {
      const std::shared_ptr<Transfer> transfer = std::move(posted_.front());
      posted_.pop_front();
      --transfer->in_flight;
      finish_if_done(*transfer);
    }
  }
  for (; !farewells_.empty() && farewells_.front().posted <= reaped_; farewells_.pop_front()) {
    context_.outbox.post({Kind::unpermitted, farewells_.front().grant});
  }
}

/// Issues the transfer's next operation. False if there is no room for it.
bool Initiator::issue(const std::shared_ptr<Transfer>& transfer) {
  const Transfer::Span& span = transfer->spans[transfer->next_span];
  const Bytes rest = span.local.after(transfer->issued_of_span);
  link::Operation operation{
      transfer->verb,    span.target.key,  span.offset + transfer->issued_of_span, rest, span.region,
      transfer->operand, transfer->desired};
  operation.vast = transfer->size >= vast_transfer;
  link::Remote* remote = context_.remote;
  const bool link_may = remote != nullptr && span.target.key &&
                        (span.region != nullptr || remote->mapped() || link::is_atomic(transfer->verb)) &&
                        (!span.target.needs_permit || permits_.contains(span.target.grant));
  Start start = rest.empty() ? Start::finished : Start::refused;
  if (link_may && !rest.empty()) {
    operation.local = rest.first(std::min(rest.size(), remote->max_operation()));
    const bool more = operation.local.size() < rest.size() ||
                      transfer->next_span + 1 < transfer->spans.size() || waiting_.size() > 1;
    start = remote->start(operation, more);
    if (start == Start::posted) link_holds_some_ = more;
  }
  switch (start) {
    case Start::finished:
      context_.budget -= static_cast<std::int64_t>(operation.local.size() + 64);
      break;
    case Start::posted:
      posted_.push_back(transfer);
      ++transfer->in_flight;
      break;
    case Start::refused:
      operation.local = rest.first(std::min(rest.size(), longest_request));
      if (!request(transfer, operation, span.target.grant)) return false;
      break;
    case Start::revoked:
      if (!transfer->may_be_withdrawn) {
        context_.fault(revoked_by_peer());
        return false;
      }
      transfer->abandoned = true;
      transfer->next_span = transfer->spans.size();
      return true;
    case Start::full:
      return false;
  }
  transfer->bytes_issued += operation.local.size();
  transfer->issued_of_span += operation.local.size();
  if (operation.local.size() == rest.size()) {
    ++transfer->next_span;
    transfer->issued_of_span = 0;
  }
  return true;
}

bool Initiator::request(const std::shared_ptr<Transfer>& transfer, const link::Operation& operation,
                        std::uint64_t grant) {
  if (requests_.size() >= max_requests || bytes_requested_ >= most_bytes_requested) return false;
  const std::size_t size = operation.local.size();
  Outbox::Job job{
      {kind_of(operation.verb), grant, operation.offset, size, operation.operand, operation.desired}};
  if (operation.verb == Verb::put) {
    job.payload = operation.local;
    job.owner = transfer.get();
  }
  context_.outbox.queue(job);
  requests_.push_back({transfer, operation.local, size});
  bytes_requested_ += size;
  transfer->bytes_relayed += size;
  ++transfer->in_flight;
  return true;
}

void Initiator::handle(const Notice& notice) {
  if (notice.kind == Kind::permit) {
    if (permits_.size() < most_permits) permits_.insert(notice.id);
    return;
  }
  if (notice.kind == Kind::unpermit) {
    permits_.erase(notice.id);
    if (farewells_.size() >= most_permits) return context_.violation("too many revocations at once");
    return farewells_.push_back({notice.id, reaped_ + posted_.size()});
  }
  // An answer that came before its request was out would free memory that the outbox still reads.
  if (requests_.size() <= context_.outbox.requests()) return context_.violation("an answer to no request");
  Request& oldest = requests_.front();
  if ((notice.kind == Kind::data) != (oldest.transfer->verb == Verb::get) ||
      (notice.kind == Kind::data && notice.size != oldest.size)) {
    return context_.violation("an answer that does not match its request");
  }
  receiving_ = notice.kind == Kind::data;
  if (receiving_) return;
  oldest.transfer->old_value = notice.first;
  finish_request();
}

void Initiator::advance_get(std::size_t size) {
  Bytes& local = requests_.front().local;
  local = local.data() == nullptr ? Bytes(nullptr, local.size() - size) : local.after(size);
  receiving_ = !local.empty();
  if (!receiving_) finish_request();
}

void Initiator::finish_request() {
  const Request request = std::move(requests_.front());
  requests_.pop_front();
  bytes_requested_ -= request.size;
  --request.transfer->in_flight;
  finish_if_done(*request.transfer);
}

void Initiator::finish_if_done(Transfer& transfer) {
  if (transfer.queued || transfer.in_flight > 0) return;
  if (transfer.abandoned) return finish(transfer, Error(Errc::withdrawn, "the transfer was given up"));
  finish(transfer, link::is_atomic(transfer.verb) ? transfer.old_value : transfer.bytes_issued);
}

void Initiator::finish(Transfer& transfer, Result<std::uint64_t> result) {
  if (transfer.outcome.known()) return;
  transfer.spans = std::vector<Transfer::Span>();
  transfer.outcome.set(std::move(result));
  std::exchange(transfer.when_ended, {})(transfer);
}

void Initiator::fail_all(const Error& error) {
  receiving_ = false;
  bytes_requested_ = 0;
  farewells_.clear();
  for (const Request& request : std::exchange(requests_, {})) finish(*request.transfer, error);
  for (const auto& transfer : std::exchange(posted_, {})) finish(*transfer, error);
  for (const auto& transfer : std::exchange(waiting_, {})) finish(*transfer, error);
}

}  // namespace hawser::core
