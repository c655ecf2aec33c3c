#include "connection/transfer/bulk_receives.hpp"

namespace hawser::core {

Error withdrawn_by_sender() { return {Errc::withdrawn, "the sender withdrew the message"}; }

std::shared_ptr<BulkReceive> BulkReceives::open(const Offer& offer) {
  if (offer.id != ++last_id_) context_.violation("an offer out of order");
  if (withdrawn_.erase(offer.id) > 0) return nullptr;
  offers_passed.add();
  auto message = std::make_shared<BulkReceive>();
  message->offer = offer;
  message->can_pull =
      offer.key && context_.remote != nullptr && context_.remote->mapped() && pull(*message, 0, {});
  open_.emplace(offer.id, message);
  return message;
}

bool BulkReceives::pull(const BulkReceive& message, std::uint64_t offset, Bytes destination) {
  const link::Operation get{link::Verb::get, message.offer.key, offset, destination};
  return context_.remote->start(get, false) == link::Start::finished;
}

std::shared_ptr<Landing> BulkReceives::land(const std::shared_ptr<BulkReceive>& message, std::uint64_t offset,
                                            const Buffer& destination, std::optional<std::uint64_t> tag) {
  auto landing = std::make_shared<Landing>();
  landing->message = message;
  landing->destination = destination;
  landing->hold = memory::Hold(destination);
  landing->tag = tag;
  const std::uint64_t number = landing->number = ++last_landing_;
  landings_.emplace(number, landing);
  if (tag) started_.push_back(landing);
  if (message->withdrawn) {
    landing->failure = withdrawn_by_sender();
    review(number);
    return landing;
  }

  // Where both ends can reach both Buffers, each copies half, on its own core and in its own cache.
  std::size_t pushed = message->can_pull ? destination.size() / 2 / 4096 * 4096 : destination.size();
  const Target target =
      grants_.open(*destination.slice(0, pushed), Access::write, Grants::Purpose::bulk)->target;
  landing->grant = target.grant;
  if (message->can_pull && !target.key) pushed = 0;
  context_.outbox.post({Kind::want, message->offer.id, offset, pushed, number, target.grant, target.key});
  // The wish goes first, so that the sender starts on its half while we copy ours.
  context_.outbox.pump(0);
  landing->pulled = pushed == destination.size();
  if (!landing->pulled)
    start_pull(landing, number, offset + pushed, *destination.slice(pushed, destination.size() - pushed));
  return landing;
}

void BulkReceives::start_pull(const std::shared_ptr<Landing>& landing, std::uint64_t number,
                              std::uint64_t offset, const Buffer& part) {
  auto get = std::make_shared<Transfer>();
  get->may_be_withdrawn = true;
  get->add({landing->message->offer.grant, landing->message->offer.key}, offset, part);
  // A pull that fails is followed by the sender's withdrawal or by the end of the link.
  get->when_ended = [this, landing, number](const Transfer& ended) {
    landing->pulling = false;
    landing->pulled = ended.outcome.result().has_value();
    review(number);
  };
  landing->pulling = true;
  initiator_.start(std::move(get));
}

bool BulkReceives::ask_for_digest(Landing& landing) {
  if (!landings_.contains(landing.number)) return false;
  landing.awaits_digest = true;
  context_.outbox.post({.kind = Kind::want_digest, .id = landing.message->offer.id, .first = landing.number});
  return true;
}

void BulkReceives::take(BulkReceive& message) {
  if (open_.erase(message.offer.id) == 0) return;
  message.taken = true;
  context_.outbox.post({Kind::taken, message.offer.id});
  messages.add();
  bytes.add(message.offer.opening.size);
}

void BulkReceives::complete_in_order(std::uint64_t tag, std::uint64_t size) {
  if (started_.empty()) return context_.complete({tag, size});
  started_.push_back(std::make_shared<Landing>());
  started_.back()->tag = tag;
  started_.back()->outcome.set(size);
}

void BulkReceives::handle(const Notice& notice) {
  if (notice.kind == Kind::withdraw) return withdraw(notice.id);
  const auto found = landings_.find(notice.id);
  if (found == landings_.end()) return context_.violation("bytes of a bulk message that nobody wanted");
  Landing& landing = *found->second;
  if (notice.kind == Kind::digest) {
    if (!std::exchange(landing.awaits_digest, false))
      return context_.violation("a digest that nobody wanted");
    landing.digest = {notice.first, notice.second};
  } else {
    landing.pushed = true;
    landing.message->confirmed = true;
  }
  review(notice.id);
}

void BulkReceives::withdraw(std::uint64_t id) {
  if (id > last_id_) {
    // No window holds more offers than this.
    if (withdrawn_.size() > std::max<std::size_t>(window_, 8 << 20) / 32)
      return context_.violation("too many withdrawals");
    withdrawn_.insert(id);
    offers_passed.add();
    return;
  }
  if (const auto node = open_.extract(id)) {
    if (node.mapped()->confirmed) return context_.violation("a withdrawal that comes too late");
    node.mapped()->withdrawn = true;
  }
  for (const auto& [number, landing] : std::map(landings_)) {
    if (landing->message->offer.id != id) continue;
    landing->failure = withdrawn_by_sender();
    review(number);
  }
  context_.wake();
}

void BulkReceives::review(std::uint64_t number) {
  const auto found = landings_.find(number);
  if (found == landings_.end()) return;
  const std::shared_ptr<Landing> landing = found->second;
  const bool complete =
      landing->pushed && (landing->pulled || landing->message->taken) && !landing->awaits_digest;
  if (landing->pulling || !(landing->failure || complete)) return;
  landings_.erase(found);
  const std::uint64_t size = landing->destination.size();
  if (!landing->failure && size == landing->message->offer.opening.size) take(*landing->message);
  grants_.close(landing->grant, [this, landing, size] {
    landing->destination = {};
    landing->hold = {};
    landing->outcome.set(landing->failure ? Result<std::uint64_t>(*landing->failure) : size);
    complete_started();
    context_.wake();
  });
}

void BulkReceives::complete_started() {
  for (; !started_.empty() && started_.front()->outcome.known(); started_.pop_front()) {
    context_.complete({*started_.front()->tag, started_.front()->outcome.result()});
  }
}

void BulkReceives::fail_all(const Error& error) {
  for (const auto& [number, landing] : std::map(landings_)) {
    if (!landing->failure) landing->failure = error;
    review(number);
  }
}

}  // namespace hawser::core
