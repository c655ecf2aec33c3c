#include "connection/transfer/grants.hpp"

namespace hawser::core {
namespace {

void announce_closed(Exposure& exposure) {
  if (exposure.when_closed) std::exchange(exposure.when_closed, {})();
}

}  // namespace

Error revoked_by_us() {
  return {Errc::connection_reset, "the peer used a revoked handle, which fails the connection"};
}

Error revoked_by_peer() {
  return {Errc::connection_reset, "the peer had revoked the handle, and using it fails the connection"};
}

std::shared_ptr<Exposure> Grants::open(const Buffer& range, Access access, Purpose purpose) {
  auto exposure = std::make_shared<Exposure>();
  exposure->target.grant = ++last_id_;
  exposure->range = range.bytes();
  exposure->access = access;
  exposure->hold = memory::Hold(range);
  if (context_.remote != nullptr && !range.empty()) {
    exposure->opening = context_.remote->open(*memory::Inside::region(range), range.bytes(), access);
  }
  if (exposure->opening) {
    exposure->target.key = exposure->opening->key();
    exposure->target.needs_permit = purpose == Purpose::user && exposure->opening->shared();
    if (exposure->target.needs_permit) context_.outbox.post({Kind::permit, last_id_});
  }
  open_.emplace(last_id_, exposure);
  return exposure;
}

const Exposure* Grants::find(std::uint64_t id) const {
  const auto found = open_.find(id);
  return found == open_.end() ? nullptr : found->second.get();
}

void Grants::close(std::uint64_t id, std::function<void()> when_closed) {
  auto node = open_.extract(id);
  if (!node) return when_closed ? when_closed() : void();
  Exposure& exposure = *node.mapped();
  if (context_.outbox.reads_from(&exposure)) context_.fault(revoked_by_us());
  exposure.when_closed = std::move(when_closed);
  if (exposure.target.needs_permit) {
    context_.outbox.post({Kind::unpermit, id});
    awaiting_peer_.insert(std::move(node));
  } else if (exposure.try_to_close()) {
    announce_closed(exposure);
  } else {
    closing_.push_back(std::move(node.mapped()));
  }
}

void Grants::note_unpermitted(std::uint64_t id) {
  if (auto node = awaiting_peer_.extract(id)) closing_.push_back(std::move(node.mapped()));
}

bool Grants::review() {
  if (closing_.empty()) return true;
  for (auto& exposure : std::exchange(closing_, {})) {
    if (exposure->try_to_close()) {
      announce_closed(*exposure);
    } else {
      closing_.push_back(std::move(exposure));
    }
  }
  return closing_.empty();
}

void Grants::close_all() {
  for (Table* table : {&open_, &awaiting_peer_}) {
    for (auto& [id, exposure] : std::exchange(*table, {})) closing_.push_back(std::move(exposure));
  }
  for (auto& exposure : std::exchange(closing_, {})) {
    const bool closed = exposure->try_to_close();
    announce_closed(*exposure);
    if (!closed) close_in_background(std::move(exposure));
  }
}

}  // namespace hawser::core
