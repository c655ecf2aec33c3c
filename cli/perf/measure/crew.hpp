#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "common/descriptor.hpp"
#include "perf/measure/meter.hpp"

namespace hawser::cli::perf {

/// The lanes of one side, and the threads that run them.
class Crew {
 public:
  Crew();
  ~Crew() { stop(); }

  void add(std::unique_ptr<Lane> lane) { lanes_.push_back(std::move(lane)); }
  const std::vector<std::unique_ptr<Lane>>& lanes() const noexcept { return lanes_; }

  void start();
  void enter(Phase phase) noexcept;
  /// Returns once every thread has ended. The connections stay open.
  void stop() noexcept;

  Tally tally() const noexcept;
  /// Readable when a lane has ended since the last `check`.
  int descriptor() const noexcept { return ended_.get(); }
  /// Throws what a lane threw, and tells whether all of them have ended.
  bool check();

 private:
  struct Worker {
    std::atomic<bool> done = false;
    std::thread thread;
  };
  void run(Lane& lane, Worker& worker) noexcept;

  std::vector<std::unique_ptr<Lane>> lanes_;
  std::list<Worker> workers_;
  Descriptor ended_;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace hawser::cli::perf
