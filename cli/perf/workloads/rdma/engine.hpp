#pragma once

#include "perf/workloads/markers.hpp"
#include "perf/workloads/rdma/queues.hpp"

namespace hawser::cli::perf::rdma {

/// Posts a test's operations, takes their completions and checks what they brought.
class Engine {
 public:
  Engine(Session& session, Variant variant, Meter& meter);

  /// Operations that can be posted now, at most one chain.
  std::uint64_t room() const noexcept;
  /// Only the last one is signalled, and without `signal` only one now and then.
  void post(std::uint64_t count, bool signal = true);
  /// Takes completions, waiting for some until the deadline. False if there was none.
  bool progress(Deadline deadline);
  /// Replaces the receives that have been used up.
  void replenish();
  /// For `write_poll`: watches memory for a moment, and takes the peer's message if it comes.
  bool take_polled();

  std::uint64_t posted() const noexcept { return posted_; }
  std::uint64_t completed() const noexcept { return completed_; }
  std::uint64_t arrived() const noexcept { return arrived_; }
  void disconnect() { queues_.disconnect(side_); }

 private:
  static constexpr std::size_t longest_chain = 32;

  Bytes bytes_at(std::size_t offset) const noexcept;
  verbs::SendRequest request(std::uint64_t number);
  void complete(std::uint64_t up_to);
  void check_atomic(std::uint64_t number);
  void arrive(const verbs::Completion& completion);
  void queue_receive(std::uint64_t slot);
  void post_receives();
  void prepare_memory(const Session& session);

  Variant variant_;
  Side side_;
  bool spin_;
  Meter& meter_;
  Queues queues_;
  const Layout& layout_ = queues_.layout;
  Payloads payloads_;
  std::optional<Markers> markers_;
  bool inline_;

  std::uint64_t posted_ = 0;
  std::uint64_t signalled_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t arrived_ = 0;
  // With credits: the messages that we may send in all, and those that we have given the peer room for again.
  std::uint64_t allowance_ = UINT64_MAX;
  std::uint64_t credited_ = 0;
  std::uint32_t credit_messages_ = 0;

  std::vector<verbs::SendRequest> chain_;
  std::vector<verbs::ReceiveRequest> receives_to_post_;
  std::array<verbs::Completion, 64> batch_{};
};

}  // namespace hawser::cli::perf::rdma
