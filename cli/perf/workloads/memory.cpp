#include "perf/workloads/memory.hpp"

#include <cstring>
#include <numeric>
#include <random>
#include <set>

#include <hawser/buffer.hpp>
#include <hawser/remote.hpp>

#include "common/failure.hpp"
#include "perf/workloads/connection.hpp"
#include "perf/workloads/loops.hpp"
#include "perf/workloads/markers.hpp"

namespace hawser::cli::perf {
namespace {

constexpr std::size_t deepest = 64;

class MemoryLane : public Lane {
 public:
  void drain() override { drain_connection(connection_, session_); }
  void interrupt() noexcept override { connection_.abort(); }
  void finish() override { static_cast<void>(connection_.close(session_.control.timeout())); }
  std::optional<std::uint64_t> bytes_copied() const override {
    return connection_.statistics().bytes_relayed;
  }

 protected:
  explicit MemoryLane(Session& session)
      : session_(session), payloads_(session, meter), connection_(open_connection(session)) {}

  /// Touched and registered, so that neither is timed.
  Buffer allocate(std::size_t size) {
    Buffer buffer = Buffer::allocate(size).value();
    std::memset(buffer.data(), 0, size);
    static_cast<void>(connection_.pin(buffer));
    return buffer;
  }

  void expose(const Buffer& memory, Access access) {
    grant_ = connection_.expose(memory, access).value();
    connection_.send(grant_.handle().bytes(), session_.control.timeout()).value();
  }

  void receive_handle() {
    std::array<std::byte, RemoteHandle::max_size> encoded{};
    const std::size_t size = connection_.receive(encoded, session_.control.timeout()).value();
    remote_ = RemoteHandle::parse({encoded.data(), size}).value();
  }

  /// Keeps `depth_` transfers in flight. Each has a tag below that, which no other in flight has.
  template <class Start, class Finish>
  void pipeline(Start start, Finish finish) {
    std::array<Completion, deepest> room;
    for (std::size_t tag = 0; tag < depth_; ++tag) start(tag);
    while (meter.receiving()) {
      for (const Completion& completion : connection_.completions(room).value()) {
        finish(completion.tag, completion.result.value());
        start(completion.tag);
      }
    }
  }

  /// Transfers share one place in memory, unless each must be checked.
  std::size_t slots() const noexcept { return payloads_.verifying() ? depth_ : 1; }

  const Session& session_;
  const std::size_t size_ = session_.message_bytes();
  const std::size_t batch_ = session_.settings.batch;
  const std::size_t depth_ =
      session_.test.kind == Kind::latency
          ? 1
          : std::clamp<std::size_t>((8 << 20) / (std::max<std::size_t>(size_, 1024) * batch_), 2, deepest);
  Payloads payloads_;
  Connection connection_;
  Grant grant_;
  RemoteHandle remote_;
};

class BulkLane final : public MemoryLane {
 public:
  explicit BulkLane(Session& session) : MemoryLane(session) {
    const Buffer memory = allocate(slots() * size_);
    for (std::size_t tag = 0; tag < depth_; ++tag)
      messages_.push_back(memory.slice(tag % slots() * size_, size_).value());
  }

  void run() override { session_.is_client() ? send() : receive(); }

  // A small message is no bulk message: it passes through the window.
  std::optional<std::uint64_t> bytes_copied() const override {
    return small_ ? connection_.statistics().bytes_sent : MemoryLane::bytes_copied();
  }

 private:
  void send() {
    pipeline(
        [this](std::uint64_t tag) {
          payloads_.prepare(messages_[tag].bytes());
          connection_.start_send(messages_[tag], tag).value();
        },
        [this](std::uint64_t, std::uint64_t) { meter.count(Counter::sent); });
  }

  void receive() {
    pipeline([this](std::uint64_t tag) { connection_.start_receive(messages_[tag], tag).value(); },
             [this](std::uint64_t tag, std::uint64_t size) {
               if (size != size_) throw Corruption("a message arrived with the wrong size");
               payloads_.inspect(messages_[tag].bytes());
               meter.count(Counter::received);
             });
  }

  std::vector<Buffer> messages_;
  bool small_ = size_ <= connection_.max_in_place();
};

/// Gets or puts of `batch_` blocks each, whose places in the server's memory are shuffled.
class BlockLane final : public MemoryLane {
 public:
  BlockLane(Session& session, Access access) : MemoryLane(session), gets_(access == Access::read) {
    const Buffer memory = allocate(slots() * batch_ * size_);
    if (session.is_client()) {
      receive_handle();
      plan_blocks(memory);
      return;
    }
    for (std::size_t at = 0; gets_ && payloads_.verifying() && at < memory.size(); at += size_) {
      payloads_.write(memory.bytes().after(at).first(size_), at / size_);
    }
    expose(memory, access | Access::read);
  }

  void run() override {
    if (!session_.is_client()) return;
    if (session_.test.kind != Kind::latency) {
      return pipeline([this](std::uint64_t tag) { start(tag); },
                      [this](std::uint64_t tag, std::uint64_t) { account(tag); });
    }
    const Block& block = batches_.front().front();
    time_each(meter, [&] {
      connection_.get(remote_, block.offset, block.local).value();
      account(0);
      return true;
    });
  }

 private:
  void plan_blocks(const Buffer& memory) {
    std::vector<std::size_t> places(batch_);
    std::iota(places.begin(), places.end(), 0);
    std::ranges::shuffle(places, std::mt19937());
    for (std::size_t tag = 0; tag < depth_; ++tag) {
      const std::size_t first = tag % slots() * batch_;
      std::vector<Block>& blocks = batches_.emplace_back();
      for (std::size_t i = 0; i < batch_; ++i) {
        blocks.push_back(
            {&remote_, (first + places[i]) * size_, memory.slice((first + i) * size_, size_).value()});
      }
    }
  }

  void start(std::uint64_t tag) {
    const std::vector<Block>& blocks = batches_[tag];
    if (!gets_ && payloads_.verifying()) {
      numbers_[tag] = std::exchange(next_number_, next_number_ + batch_);
      for (std::size_t i = 0; i < batch_; ++i) payloads_.write(blocks[i].local.bytes(), numbers_[tag] + i);
    }
    if (batch_ > 1)
      return (gets_ ? connection_.start_get(blocks, tag) : connection_.start_put(blocks, tag)).value();
    const Block& only = blocks.front();
    (gets_ ? connection_.start_get(remote_, only.offset, only.local, tag)
           : connection_.start_put(remote_, only.offset, only.local, tag))
        .value();
  }

  void account(std::uint64_t tag) {
    if (payloads_.verifying()) verify(tag);
    meter.count(gets_ ? Counter::received : Counter::sent, batch_);
    meter.count(gets_ ? Counter::peer_sent : Counter::peer_received, batch_);
  }

  // Each landing place is wiped, or a get that brought nothing would pass. A put is checked by getting it
  // back.
  void verify(std::uint64_t tag) {
    const std::vector<Block>& blocks = batches_[tag];
    const auto wipe = [&] {
      for (const Block& block : blocks) std::memset(block.local.data(), 0xff, size_);
    };
    if (!gets_) {
      wipe();
      connection_.get(blocks).value();
    }
    for (std::size_t i = 0; i < batch_; ++i) {
      payloads_.verify(blocks[i].local.bytes(), gets_ ? blocks[i].offset / size_ : numbers_[tag] + i);
    }
    if (gets_) wipe();
  }

  bool gets_;
  std::vector<std::vector<Block>> batches_;
  std::array<std::uint64_t, deepest> numbers_{};
  std::uint64_t next_number_ = 0;
};

/// Each side puts a message into the other's memory once it has seen the other's.
class PutPingLane final : public MemoryLane {
 public:
  explicit PutPingLane(Session& session)
      : MemoryLane(session), markers_(landing_.bytes(), session.side(), payloads_) {
    expose(landing_, Access::write);
    receive_handle();
  }

  void run() override { drive(*this, meter, session_); }

  bool send() {
    markers_.prepare(source_.bytes());
    connection_.put(remote_, 0, source_).value();
    return true;
  }

  bool receive() {
    while (!markers_.take()) {
      if (!meter.receiving()) return false;
    }
    return true;
  }

 private:
  Buffer source_ = allocate(size_);
  Buffer landing_ = allocate(size_);
  Markers markers_;
};

class AtomicLane final : public MemoryLane {
 public:
  explicit AtomicLane(Session& session) : MemoryLane(session) {
    if (session.is_client()) {
      receive_handle();
    } else {
      const Buffer word = allocate(size_);
      if (session.settings.inject_error != 0) std::memset(word.data(), 1, size_);
      expose(word, Access::atomic);
    }
  }

  void run() override {
    if (!session_.is_client()) return;
    pipeline(
        [this](std::uint64_t tag) {
          connection_.start_fetch_add(remote_, 0, 1, tag).value();
          ++started_;
        },
        [this](std::uint64_t, std::uint64_t found) {
          if (payloads_.verifying()) verify(found);
          meter.count(Counter::sent);
          meter.count(Counter::peer_received);
        });
  }

 private:
  // They take effect in any order, but every count from 0 on must be found exactly once.
  void verify(std::uint64_t found) {
    if (found < first_unseen_ || found >= started_ || !seen_early_.insert(found).second) {
      throw Corruption(
          fmt::format("verification failed: {} was found after {} additions of 1", found, started_));
    }
    while (seen_early_.erase(first_unseen_) != 0) ++first_unseen_;
    meter.count(Counter::verified);
  }

  std::uint64_t started_ = 0;
  std::uint64_t first_unseen_ = 0;
  std::set<std::uint64_t> seen_early_;
};

}  // namespace

std::unique_ptr<Lane> open_bulk(Session& session) { return std::make_unique<BulkLane>(session); }

std::unique_ptr<Lane> open_get(Session& session) {
  return std::make_unique<BlockLane>(session, Access::read);
}

std::unique_ptr<Lane> open_put(Session& session) {
  if (session.test.kind == Kind::latency) return std::make_unique<PutPingLane>(session);
  return std::make_unique<BlockLane>(session, Access::write);
}

std::unique_ptr<Lane> open_atomic(Session& session) { return std::make_unique<AtomicLane>(session); }

}  // namespace hawser::cli::perf
