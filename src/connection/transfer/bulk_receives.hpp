#pragma once

#include <map>
#include <optional>
#include <set>

#include "connection/transfer/grants.hpp"
#include "connection/transfer/initiator.hpp"
#include "os/counter.hpp"

namespace hawser::core {

/// A bulk message from when its offer is read until it is taken or withdrawn.
struct BulkReceive {
  Offer offer;
  bool taken = false;
  bool can_pull = false;  ///< Its bytes are mapped here.
  /// The sender has confirmed that it will not withdraw it. Until then nothing of it may be shown.
  std::atomic<bool> confirmed{false};
  std::atomic<bool> withdrawn{false};
};

/// A range of a bulk message on its way into a Buffer.
struct Landing {
  std::shared_ptr<BulkReceive> message;
  Buffer destination;
  memory::Hold hold;
  std::optional<std::uint64_t> tag;
  Outcome outcome;

  /// What the Buffer must hold, if the program had it in between. Read it once the outcome is known.
  std::optional<os::Digest> digest;

  std::uint64_t number = 0;
  std::uint64_t grant = 0;
  bool awaits_digest = false;
  bool pushed = false;
  bool pulling = false;
  bool pulled = false;
  std::optional<Error> failure;
};

/// The receiver's half of bulk messages.
class BulkReceives {
 public:
  BulkReceives(Context& context, Grants& grants, Initiator& initiator, std::size_t window)
      : context_(context), grants_(grants), initiator_(initiator), window_(window) {}

  /// Null if it is withdrawn already.
  std::shared_ptr<BulkReceive> open(const Offer& offer);
  /// Brings the bytes from `offset` on into `destination`. One for all of the message takes it.
  std::shared_ptr<Landing> land(const std::shared_ptr<BulkReceive>& message, std::uint64_t offset,
                                const Buffer& destination, std::optional<std::uint64_t> tag = {});
  /// Has the sender supply the landing's `digest`. False if the landing has ended, so that it is too late.
  bool ask_for_digest(Landing& landing);
  /// Copies from a confirmed message that `can_pull`. False if its sender has gone.
  bool pull(const BulkReceive& message, std::uint64_t offset, Bytes destination);
  /// Tells the sender that its Buffer is needed no more.
  void take(BulkReceive& message);
  /// Completes a receive that needed no landing, in its turn.
  void complete_in_order(std::uint64_t tag, std::uint64_t size);

  void handle(const Notice& notice);
  void fail_all(const Error& error);

  os::Counter offers_passed;  ///< Opened, or withdrawn before that.
  os::Counter messages;
  os::Counter bytes;

 private:
  void start_pull(const std::shared_ptr<Landing>& landing, std::uint64_t number, std::uint64_t offset,
                  const Buffer& part);
  void withdraw(std::uint64_t id);
  void review(std::uint64_t number);
  void complete_started();

  Context& context_;
  Grants& grants_;
  Initiator& initiator_;
  std::size_t window_;
  std::uint64_t last_id_ = os::first_count;
  std::uint64_t last_landing_ = os::first_count;
  std::map<std::uint64_t, std::shared_ptr<BulkReceive>> open_;
  std::set<std::uint64_t> withdrawn_;  // Offers that still lie unread in the data lane.
  std::map<std::uint64_t, std::shared_ptr<Landing>> landings_;
  std::deque<std::shared_ptr<Landing>> started_;  // Those with a tag, in order.
};

Error withdrawn_by_sender();

}  // namespace hawser::core
