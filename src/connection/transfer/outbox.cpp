#include "connection/transfer/outbox.hpp"

#include <algorithm>
#include <cstring>

namespace hawser::core {

void Outbox::queue(const Job& job) {
  jobs_.push_back(job);
  if (job.is_reply) ++replies_;
}

// Whatever is sent as `more` is followed at once by another try, and a link that refuses one sends all that
// it holds.
std::uint64_t Outbox::pump(std::int64_t budget) {
  const auto has_budget = [&](std::uint64_t used) { return static_cast<std::int64_t>(used) < budget; };
  for (; !notices_.empty(); notices_.pop_front()) {
    if (!write(notices_.front(), notices_.size() > 1 || (!jobs_.empty() && has_budget(0)))) return 0;
  }
  std::uint64_t poured = 0;
  while (!jobs_.empty() && has_budget(poured)) {
    Job& job = jobs_.front();
    const bool another = jobs_.size() > 1 && has_budget(poured + job.payload.size());
    if (!begun_ && !write(job.notice, another || !job.payload.empty())) break;
    begun_ = true;
    if (!job.payload.empty()) {
      const std::size_t size = outlet_.pour(job.payload, link::Mark::piece, another);
      if (size == 0) break;
      poured += size;
      job.payload = job.payload.after(size);
      if (!job.payload.empty()) continue;
    }
    if (job.is_reply) --replies_;
    jobs_.pop_front();
    begun_ = false;
    rescued_ = {};
  }
  return poured;
}

bool Outbox::write(const Notice& notice, bool more) {
  const auto words = std::bit_cast<std::array<std::uint64_t, sizeof(Notice) / 8>>(notice);
  std::size_t count = words.size();
  while (words[count - 1] == 0) --count;
  std::byte* room = outlet_.reserve(8 * count);
  if (room == nullptr) return false;
  std::memcpy(room, words.data(), 8 * count);
  outlet_.commit(8 * count, link::Mark::notice, more);
  return true;
}

bool Outbox::reads_from(const void* owner) const {
  return std::ranges::any_of(jobs_, [&](const Job& job) { return job.owner == owner; });
}

void Outbox::detach(const void* owner) {
  for (Job& job : jobs_) {
    if (job.owner != owner) continue;
    job.owner = nullptr;
    if (begun_ && &job == &jobs_.front()) {
      rescued_.assign(job.payload.data(), job.payload.data() + job.payload.size());
      job.payload = rescued_;
    } else {
      job.notice.size = 0;
      job.payload = {};
    }
  }
}

void Outbox::clear() {
  notices_.clear();
  jobs_.clear();
  replies_ = 0;
  begun_ = false;
}

}  // namespace hawser::core
