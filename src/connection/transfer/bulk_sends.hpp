#pragma once

#include <map>
#include <optional>

#include "connection/transfer/grants.hpp"
#include "connection/transfer/initiator.hpp"
#include "os/counter.hpp"

namespace hawser::core {

/// A bulk message from its offer until the receiver has taken it.
struct BulkSend {
  Offer offer;
  Buffer buffer;
  memory::Hold hold;
  std::optional<std::uint64_t> tag;
  Outcome outcome;

  bool claimed = false;  ///< The receiver has named a destination, so it cannot be withdrawn.
  unsigned readers = 0;  ///< Puts and hashes that still read the Buffer.
  bool hashed_for_peer = false;
  /// Of the Buffer when its call stopped. It has to be the same once the receiver has taken the message.
  std::optional<os::Digest> digest;
  bool found_unchanged = false;
  std::uint64_t bytes_relayed = 0;
  std::optional<Result<std::uint64_t>> verdict;  ///< Becomes the outcome when the Buffer is free.
};

/// The sender's half of bulk messages: puts each range that the receiver wants where it wants it.
class BulkSends {
 public:
  BulkSends(Context& context, Grants& grants, Initiator& initiator)
      : context_(context), grants_(grants), initiator_(initiator) {}

  /// The caller is to put its offer in the data lane.
  std::shared_ptr<BulkSend> add(const Buffer& buffer, std::optional<std::uint64_t> tag);
  Result<void> withdraw(BulkSend& send);
  Result<void> withdraw(std::uint64_t tag);

  void handle(const Notice& notice);
  /// Hashes as much as the turn's budget allows.
  void advance_hashing();
  /// The receiver will take no more.
  void fail_all(const Error& error);

  bool idle() const { return sends_.empty(); }
  bool is_hashing() const { return !hashing_.empty(); }
  bool lost_a_message() const { return lost_a_message_; }

  os::Counter messages;
  os::Counter bytes;
  os::Counter bytes_without_copy;

 private:
  struct Hashing {
    std::shared_ptr<BulkSend> send;
    os::Hash hash;
    ConstBytes rest;
    std::function<void(const os::Digest&)> when_done;
  };

  void start_hashing(const std::shared_ptr<BulkSend>& send, std::function<void(const os::Digest&)> when_done);
  void hash_step();
  void send_digest(const std::shared_ptr<BulkSend>& send, std::uint64_t landing);
  void note_taken(const std::shared_ptr<BulkSend>& send);
  void report_pushed(const std::shared_ptr<BulkSend>& send, std::uint64_t landing);
  void check_unchanged(const std::shared_ptr<BulkSend>& send, std::function<void()> if_so);
  void push(const std::shared_ptr<BulkSend>& send, const Notice& want);
  void decide(BulkSend& send, Result<std::uint64_t> verdict);
  void conclude(std::uint64_t id);

  Context& context_;
  Grants& grants_;
  Initiator& initiator_;
  std::uint64_t last_id_ = os::first_count;
  std::map<std::uint64_t, std::shared_ptr<BulkSend>> sends_;
  std::deque<Hashing> hashing_;
  bool lost_a_message_ = false;
};

}  // namespace hawser::core
