#include "connection/transfer/exposure.hpp"

#include "service/task.hpp"

namespace hawser::core {
namespace {

class Stragglers {
 public:
  void add(std::shared_ptr<Exposure> exposure) {
    const std::lock_guard lock(mutex_);
    arrivals_.push_back(std::move(exposure));
    task_.run_after(std::chrono::milliseconds(1));
  }

 private:
  void review() {
    {
      const std::lock_guard lock(mutex_);
      std::ranges::move(std::exchange(arrivals_, {}), std::back_inserter(open_));
    }
    std::erase_if(open_, [](const auto& exposure) { return exposure->try_to_close(); });
    if (!open_.empty()) task_.run_after(std::chrono::milliseconds(20));
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<Exposure>> arrivals_;
  std::vector<std::shared_ptr<Exposure>> open_;
  service::Task task_{[this] { review(); }};
};

}  // namespace

bool Exposure::try_to_close() {
  if (opening && !opening->close()) return false;
  opening.reset();
  hold = {};
  closed.store(true, std::memory_order_release);
  return true;
}

void close_in_background(std::shared_ptr<Exposure> exposure) {
  os::per_process<Stragglers>().add(std::move(exposure));
}

}  // namespace hawser::core
