#pragma once

#include <unordered_set>

#include "connection/transfer/context.hpp"
#include "connection/transfer/transfer.hpp"

namespace hawser::core {

/// Cuts transfers into operations and gives each to the link or, where that refuses, to the peer's responder.
class Initiator {
 public:
  explicit Initiator(Context& context) : context_(context) {}

  void start(std::shared_ptr<Transfer> transfer);
  /// Starts no more of it, and stops touching its ordinary memory.
  void abandon(Transfer& transfer);
  void advance();
  bool has_work() const { return !waiting_.empty(); }
  void fail_all(const Error& error);

  void handle(const Notice& notice);
  bool expects_pieces() const { return receiving_; }
  /// Where the rest of the current get belongs; null if it was abandoned.
  Bytes destination() const { return requests_.front().local; }
  void advance_get(std::size_t size);

 private:
  struct Request {
    std::shared_ptr<Transfer> transfer;
    Bytes local;  // What is still to come of a get.
    std::size_t size;
  };
  /// The peer's wish to close a shared key, answered once the link has finished so many operations.
  struct Farewell {
    std::uint64_t grant;
    std::uint64_t posted;
  };

  void reap();
  bool issue(const std::shared_ptr<Transfer>& transfer);
  bool request(const std::shared_ptr<Transfer>& transfer, const link::Operation& operation,
               std::uint64_t grant);
  void finish_request();
  void finish_if_done(Transfer& transfer);
  void finish(Transfer& transfer, Result<std::uint64_t> result);

  Context& context_;
  std::deque<std::shared_ptr<Transfer>> waiting_;

  std::deque<std::shared_ptr<Transfer>> posted_;  // One entry for each operation in the link.
  std::uint64_t reaped_ = 0;
  bool link_holds_some_ = false;
  std::unordered_set<std::uint64_t> permits_;
  std::deque<Farewell> farewells_;

  std::deque<Request> requests_;
  std::uint64_t bytes_requested_ = 0;
  bool receiving_ = false;
};

}  // namespace hawser::core
