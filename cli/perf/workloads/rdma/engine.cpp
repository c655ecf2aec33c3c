#include "perf/workloads/rdma/engine.hpp"

#include <cstring>

#include "common/failure.hpp"

namespace hawser::cli::perf::rdma {
namespace {

using namespace verbs;

// The id of a signalled operation is the count of operations up to and including it, so 0 is free.
constexpr std::uint64_t credit_id = 0;

// qperf's.
constexpr std::uint64_t swap_base = 0x0123456789abcdef;

/// What the server's word holds before operation `number`.
std::uint64_t word_before(Operation operation, std::uint64_t number) {
  if (operation == Operation::counting_fetch_add) return number;
  return operation == Operation::counting_compare_swap && number > 0 ? swap_base + number - 1 : 0;
}

/// The messages that one credit message stands for.
std::uint64_t credit_worth(std::uint32_t receives) {
  return (receives + Layout::most_credit_messages - 1) / Layout::most_credit_messages;
}

}  // namespace

Engine::Engine(Session& session, Variant variant, Meter& meter)
    : variant_(variant),
      side_(session.side()),
      spin_(session.settings.poll_mode != 0),
      meter_(meter),
      queues_(session, variant),
      payloads_(session, meter),
      inline_(variant.operation <= Operation::write_poll &&
              layout_.message <= queues_.pair.limits().max_inline_data) {
  // On iWARP the side that connected sends first.
  if (layout_.credits) allowance_ = side_ == Side::client ? queues_.peer_receives : 0;
  chain_.reserve(2 * longest_chain);
  prepare_memory(session);
  for (std::uint32_t number = 0; number < layout_.receive_queue_depth(); ++number) queue_receive(number);
  post_receives();
}

void Engine::prepare_memory(const Session& session) {
  if (variant_.operation == Operation::write_poll)
    markers_.emplace(bytes_at(layout_.incoming(0)), side_, payloads_);
  if (side_ == Side::client) return;
  if (variant_.is_atomic() && session.settings.inject_error != 0) queues_.memory.bytes()[0] = std::byte{0x10};
  if (variant_.operation != Operation::read || !payloads_.verifying()) return;
  for (std::uint32_t slot = 0; slot < layout_.slots; ++slot)
    payloads_.write(bytes_at(layout_.incoming(slot)), slot);
}

Bytes Engine::bytes_at(std::size_t offset) const noexcept {
  return {queues_.memory.bytes().data() + offset, layout_.message};
}

std::uint64_t Engine::room() const noexcept {
  // Half the queue at most, so that the device has the other half to work on meanwhile.
  const std::uint64_t chain = std::min<std::uint64_t>(longest_chain, (layout_.sends + 1) / 2);
  const std::uint64_t by_size = std::max<std::uint64_t>((256 << 10) / (layout_.message + 1), 1);
  return std::min({layout_.sends - (posted_ - completed_), allowance_ - posted_, chain, by_size});
}

SendRequest Engine::request(std::uint64_t number) {
  const Operation operation = variant_.operation;
  const Slice landing = queues_.memory.slice(layout_.incoming(number), layout_.message);
  const RemoteAddress remote = queues_.peer_memory + layout_.incoming(number);
  switch (operation) {
    case Operation::read:
      return SendRequest::read(landing, remote);
    case Operation::fetch_add:
    case Operation::counting_fetch_add:
      return SendRequest::fetch_add(landing, queues_.peer_memory, variant_.is_counting() ? 1 : 0);
    case Operation::compare_swap:
    case Operation::counting_compare_swap:
      return SendRequest::compare_swap(landing, queues_.peer_memory, word_before(operation, number),
                                       word_before(operation, number + 1));
    default:
      break;
  }
  const Bytes message = bytes_at(layout_.outgoing(number));
  const Slice source = queues_.memory.slice(layout_.outgoing(number), layout_.message);
  if (operation == Operation::write_poll) {
    markers_->prepare(message);
    return SendRequest::write(source, remote).inlined(inline_);
  }
  if (operation == Operation::send) {
    payloads_.prepare(message);
    SendRequest send = SendRequest::send(source).inlined(inline_);
    return variant_.service == Service::ud ? send.to(queues_.peer_handle, queues_.peer_pair, queue_key)
                                           : send;
  }
  // Nothing holds a UC write back, so one may land in a slot that is being checked. It must bring the same.
  const auto slot = static_cast<std::uint32_t>(number % layout_.slots);
  if (payloads_.verifying()) payloads_.write(message, variant_.service == Service::uc ? slot : number);
  SendRequest write = SendRequest::write(source, remote).inlined(inline_);
  return layout_.announce_by_send ? write : write.immediate(slot);
}

void Engine::post(std::uint64_t count, bool signal) {
  chain_.clear();
  for (; count > 0; --count) {
    chain_.push_back(request(posted_++));
    if (layout_.announce_by_send) chain_.push_back(SendRequest::send({}));
  }
  if (signal || 2 * (posted_ - signalled_) >= layout_.sends)
    chain_.back().signalled().id(signalled_ = posted_);
  queues_.pair.post(chain_).value();
}

bool Engine::progress(Deadline deadline) {
  const CompletionQueue& queue = queues_.completions;
  const Result<std::size_t> count = !deadline.waits() ? queue.poll(batch_)
                                    : spin_           ? queue.spin(batch_, deadline)
                                                      : queue.wait(batch_, deadline);
  if (count.is(Errc::timed_out) || count.value() == 0) return false;
  meter_.note_batch(*count);
  for (const Completion& completion : std::span(batch_).first(*count)) {
    if (!completion.ok()) [[unlikely]]
      throw_error(completion.result().error().within("an RDMA operation failed"));
    if (completion.is_receive()) {
      arrive(completion);
    } else if (completion.id() == credit_id) {
      --credit_messages_;
    } else {
      complete(completion.id());
    }
  }
  return true;
}

void Engine::complete(std::uint64_t up_to) {
  for (std::uint64_t number = std::exchange(completed_, up_to); number < up_to; ++number) {
    const Bytes landed = bytes_at(layout_.incoming(number));
    if (variant_.is_atomic() && (variant_.is_counting() || payloads_.verifying())) {
      check_atomic(number);
    } else if (variant_.operation != Operation::read) {
      return;
    } else if (payloads_.verifying()) {
      payloads_.verify(landed, number % layout_.slots);
      // Or the next read into this slot would pass without bringing anything.
      std::memset(landed.data(), 0xff, landed.size());
    } else {
      payloads_.inspect(landed);
    }
  }
}

void Engine::check_atomic(std::uint64_t number) {
  std::uint64_t found = 0;
  std::memcpy(&found, bytes_at(layout_.incoming(number)).data(), sizeof found);
  if (const std::uint64_t expected = word_before(variant_.operation, number); found != expected) {
    throw Corruption(fmt::format("verification failed: atomic operation {} found {:#x}, not {:#x}",
                                 number + 1, found, expected));
  }
  meter_.count(Counter::verified);
}

void Engine::queue_receive(std::uint64_t slot) {
  const std::size_t start = layout_.incoming(slot) - layout_.header;
  // Soft-iWARP refuses a receive with no room at all.
  const std::size_t length = variant_.operation == Operation::send ? layout_.header + layout_.message : 0;
  receives_to_post_.push_back(
      ReceiveRequest(queues_.memory.slice(start, std::max<std::size_t>(length, 1))).id(slot));
}

void Engine::arrive(const Completion& completion) {
  queue_receive(completion.id());
  if (variant_.service == Service::ud && completion.src_qp != queues_.peer_pair) return;
  const bool is_send = variant_.operation == Operation::send;
  if (layout_.credits) {
    if (is_send ? completion.byte_len == 0 : side_ == Side::client) {
      allowance_ += credit_worth(queues_.peer_receives);
      return;
    }
    if (side_ == Side::server && arrived_ == 0) allowance_ += queues_.peer_receives;
  }
  if (payloads_.verifying() && is_send && completion.byte_len != layout_.header + layout_.message) {
    throw Corruption("verification failed: a message arrived with the wrong size");
  }
  const std::uint64_t slot =
      is_send ? completion.id() : completion.immediate().value_or(arrived_ % layout_.slots);
  payloads_.inspect(bytes_at(layout_.incoming(slot)));
  ++arrived_;
}

void Engine::post_receives() {
  queues_.pair.post(receives_to_post_).value();
  receives_to_post_.clear();
}

void Engine::replenish() {
  if (!receives_to_post_.empty()) post_receives();
  if (!layout_.credits) return;
  const std::uint64_t worth = credit_worth(layout_.receives);
  for (; arrived_ - credited_ >= worth && credit_messages_ < Layout::most_credit_messages;
       credited_ += worth) {
    queues_.pair.post(SendRequest::send({}).signalled().id(credit_id)).value();
    ++credit_messages_;
  }
}

bool Engine::take_polled() {
  if (!markers_->take()) return false;
  ++arrived_;
  return true;
}

}  // namespace hawser::cli::perf::rdma
