#include "connection/transfer/bulk_sends.hpp"

#include <fmt/format.h>

namespace hawser::core {

std::shared_ptr<BulkSend> BulkSends::add(const Buffer& buffer, std::optional<std::uint64_t> tag) {
  auto send = std::make_shared<BulkSend>();
  send->offer = {.opening = {buffer.size()}, .id = ++last_id_};
  send->buffer = buffer;
  send->hold = memory::Hold(buffer);
  send->tag = tag;
  if (context_.remote != nullptr && context_.remote->mapped()) {
    const Target source = grants_.open(buffer, Access::read, Grants::Purpose::bulk)->target;
    send->offer.grant = source.grant;
    send->offer.key = source.key;
  }
  sends_.emplace(last_id_, send);
  return send;
}

Result<void> BulkSends::withdraw(BulkSend& send) {
  if (send.verdict && !*send.verdict) return send.verdict->error();
  if (send.claimed || send.verdict) {
    return Error(Errc::too_late, "the receiver has named a destination, so the send cannot be withdrawn");
  }
  context_.outbox.post({Kind::withdraw, send.offer.id});
  decide(send, Error(Errc::withdrawn, "the send was withdrawn"));
  return {};
}

Result<void> BulkSends::withdraw(std::uint64_t tag) {
  for (const auto& [id, send] : sends_) {
    if (send->tag == tag && !send->verdict) return withdraw(*std::shared_ptr(send));
  }
  return Error(Errc::too_late, fmt::format("no send with the tag {} is still waiting for its receiver", tag));
}

void BulkSends::handle(const Notice& notice) {
  const auto found = sends_.find(notice.id);
  // The receiver's word has crossed with a withdrawal.
  if (found == sends_.end() || found->second->verdict) return;
  const std::shared_ptr<BulkSend> send = found->second;
  if (notice.kind == Kind::taken) return note_taken(send);
  if (notice.kind == Kind::want_digest) return send_digest(send, notice.first);
  push(send, notice);
}

void BulkSends::note_taken(const std::shared_ptr<BulkSend>& send) {
  if (send->digest) check_unchanged(send, [] {});
  decide(*send, send->buffer.size());
}

// The receiver returns nothing before the first `pushed`, so a Buffer that has changed by then reaches
// nobody.
void BulkSends::report_pushed(const std::shared_ptr<BulkSend>& send, std::uint64_t landing) {
  const auto report = [this, landing] { context_.outbox.post({Kind::pushed, landing}); };
  if (!send->verdict && send->digest && !send->found_unchanged) return check_unchanged(send, report);
  if (!send->verdict || !send->verdict->is(Errc::aborted)) report();
}

void BulkSends::check_unchanged(const std::shared_ptr<BulkSend>& send, std::function<void()> if_so) {
  start_hashing(send, [this, &checked = *send, if_so = std::move(if_so)](const os::Digest& now) {
    checked.found_unchanged = now == *checked.digest;
    if (checked.found_unchanged) return if_so();
    lost_a_message_ = true;
    checked.verdict =
        Error(Errc::aborted,
              "a Buffer was changed while it was busy with an unfinished send, which fails the connection");
    context_.fault(checked.verdict->error());
  });
}

void BulkSends::send_digest(const std::shared_ptr<BulkSend>& send, std::uint64_t landing) {
  if (!send->claimed || std::exchange(send->hashed_for_peer, true))
    return context_.violation("a needless request for a digest");
  start_hashing(send, [this, landing](const os::Digest& digest) {
    context_.outbox.post({.kind = Kind::digest, .id = landing, .first = digest[0], .second = digest[1]});
  });
}

void BulkSends::start_hashing(const std::shared_ptr<BulkSend>& send,
                              std::function<void(const os::Digest&)> when_done) {
  ++send->readers;
  hashing_.push_back({send, os::Hash(context_.hash_seed), send->buffer.bytes(), std::move(when_done)});
}

void BulkSends::advance_hashing() {
  while (!hashing_.empty() && context_.budget > 0) hash_step();
}

void BulkSends::hash_step() {
  Hashing& first = hashing_.front();
  const std::size_t size = std::min(first.rest.size(), step_budget);
  first.hash.add(first.rest.first(size));
  first.rest = first.rest.after(size);
  context_.budget -= static_cast<std::int64_t>(size);
  if (!first.rest.empty()) return;
  const Hashing done = std::move(first);
  hashing_.pop_front();
  done.when_done(done.hash.digest());
  --done.send->readers;
  if (done.send->verdict) conclude(done.send->offer.id);
}

void BulkSends::push(const std::shared_ptr<BulkSend>& send, const Notice& want) {
  constexpr unsigned most_readers = 8;
  const auto part = send->buffer.slice(want.offset, want.size);
  if (!part || send->readers >= most_readers)
    return context_.violation("an impossible wish for a bulk message");
  send->claimed = true;
  ++send->readers;
  auto put = std::make_shared<Transfer>();
  put->verb = link::Verb::put;
  put->add({want.second, want.key}, 0, *part);
  put->when_ended = [this, send, landing = want.first](const Transfer& ended) {
    --send->readers;
    send->bytes_relayed += ended.bytes_relayed;
    if (ended.outcome.result()) report_pushed(send, landing);
    if (send->verdict) conclude(send->offer.id);
  };
  initiator_.start(std::move(put));
}

void BulkSends::decide(BulkSend& send, Result<std::uint64_t> verdict) {
  lost_a_message_ |= !verdict && !verdict.is(Errc::withdrawn);
  send.verdict = std::move(verdict);
  conclude(send.offer.id);
}

void BulkSends::conclude(std::uint64_t id) {
  const std::shared_ptr<BulkSend> send = sends_.at(id);
  if (send->readers > 0) return;
  grants_.close(send->offer.grant, [this, send] {
    sends_.erase(send->offer.id);
    if (*send->verdict) {
      messages.add();
      bytes.add(send->buffer.size());
      if (send->claimed)
        bytes_without_copy.add(send->buffer.size() - std::min(send->buffer.size(), send->bytes_relayed));
    }
    send->buffer = {};
    send->hold = {};
    send->outcome.set(*send->verdict);
    if (send->tag) context_.complete({*send->tag, *send->verdict});
    context_.wake();
  });
}

void BulkSends::fail_all(const Error& error) {
  // A message that was taken is not lost, so its check goes on to the end.
  while (!hashing_.empty()) hash_step();
  for (const auto& [id, send] : std::map(sends_)) {
    if (!send->verdict) decide(*send, error);
  }
}

}  // namespace hawser::core
