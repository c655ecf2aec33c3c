#include "faults/flows.hpp"

#include <algorithm>
#include <set>

namespace hawser::test {
namespace {

std::size_t largest_step() { return target().emulated || sanitized ? 70 << 10 : 600 << 10; }
ConstBytes nth_message(std::uint64_t number) { return payload(number, Random(number).size(largest_step())); }
ConstBytes nth_block(std::uint64_t number) { return payload(number, largest_step() - number % 1000); }

/// False at the clean end.
bool message_follows(Connection& connection) {
  const auto next = connection.next();
  return !next.is(Errc::end_of_stream) && (next.value(), true);
}

/// Transfers that have been started, each with a Buffer to itself. A tag is the number of its step.
class InFlight {
 public:
  using Check = std::function<void(std::uint64_t tag, const Buffer& buffer, std::uint64_t size)>;

  InFlight(Connection& connection, Check check) : connection_(connection), check_(std::move(check)) {
    for (const Memory memory : {Memory::allocated, Memory::heap, Memory::allocated}) {
      buffers_.push_back(blank(largest_step(), memory));
    }
  }

  const Buffer& free_buffer(std::uint64_t tag) {
    while (pending_.contains(tag - buffers_.size())) take().value();
    return buffer_for(tag);
  }
  void started(std::uint64_t tag) { pending_.insert(tag); }

  /// Whichever way `work` ends, everything that it started has to complete once and free its Buffer.
  void see_through(const std::function<void()>& work) {
    try {
      work();
      while (!pending_.empty()) take().value();
    } catch (const Exception&) {
      while (!pending_.empty()) {
        const std::size_t before = pending_.size();
        if (!take() && pending_.size() == before) fail("a started transfer never completed");
      }
      std::array<Completion, 1> room;
      require(!connection_.completions(room, no_wait), "nothing completes twice");
      eventually([&] { return std::ranges::none_of(buffers_, &Buffer::busy); });
      throw;
    }
  }

 private:
  const Buffer& buffer_for(std::uint64_t tag) const { return buffers_[tag % buffers_.size()]; }

  Result<void> take() {
    std::array<Completion, 1> room;
    if (const auto taken = connection_.completions(room); !taken) return taken.error();
    const auto& [tag, result] = room[0];
    require(pending_.erase(tag) == 1, "only what was started completes, and once");
    if (!result) return result.error();
    check_(tag, buffer_for(tag), *result);
    return {};
  }

  Connection& connection_;
  Check check_;
  std::vector<Buffer> buffers_;
  std::set<std::uint64_t> pending_;
};

class FlowEnd {
 public:
  FlowEnd(Connection& connection, Progress& progress)
      : connection_(connection), steps_(progress.steps), enough_(progress.enough) {}

  void lead(Flow flow) {
    if (flow == Flow::polled) {
      send_from_poller();
    } else if (flow == Flow::bulk) {
      send_blocks();
    } else if (flow == Flow::remote) {
      use_memory();
    } else {
      for (; !enough_; ++steps_) {
        if (flow == Flow::slow_stream) connection_.write(payload(steps_, stream_step)).value();
        if (flow != Flow::slow_stream) connection_.send(nth_message(steps_)).value();
        if (flow == Flow::conversation)
          require_same(connection_.receive_vector().value(), payload(steps_, 9));
      }
    }
    connection_.half_close().value();
    std::uint64_t followed = 0;
    connection_.receive(bytes_of(followed)).value();
    require_equal(followed, steps_);
    require(!message_follows(connection_), "the end follows the count");
    connection_.close().value();
  }

  void follow(Flow flow) {
    if (flow == Flow::slow_stream) {
      read_slowly();
    } else if (flow == Flow::polled) {
      receive_by_descriptor();
    } else if (flow == Flow::bulk) {
      receive_blocks();
    } else if (flow == Flow::remote) {
      lend_memory();
    } else {
      for (; message_follows(connection_); ++steps_) {
        require_same(connection_.receive_vector().value(), nth_message(steps_));
        if (flow == Flow::conversation) connection_.send(payload(steps_, 9)).value();
      }
    }
    const std::uint64_t followed = steps_;
    connection_.send(bytes_of(followed)).value();
    connection_.close().value();
  }

 private:
  static constexpr std::size_t stream_step = 20000;
  // What a lender exposes: a counter, room for puts, and bytes to get.
  static constexpr std::size_t put_offset = 8;
  static constexpr std::size_t put_size = 40000;
  static constexpr std::size_t get_offset = put_offset + put_size;

  void read_slowly() {
    Scratch room(stream_step);
    for (std::size_t had = 0;; std::this_thread::sleep_for(500us)) {
      const std::size_t count = connection_.read(Bytes(room).after(had)).value();
      if (count == 0) return require_equal(had, 0);
      require_same(Bytes(room).after(had).first(count), payload(steps_, stream_step).after(had).first(count));
      had = (had + count) % stream_step;
      if (had == 0) ++steps_;
    }
  }

  void send_from_poller() {
    Poller poller = must(Poller::create());
    must(poller.add(connection_, Direction::send, 0));
    for (std::array<Event, 1> events; !enough_; ++steps_) {
      Result<void> sent;
      while ((sent = connection_.send(nth_message(steps_), no_wait)).is(Errc::would_block))
        must(poller.wait(events));
      sent.value();
    }
  }

  void receive_by_descriptor() {
    const int descriptor = must(connection_.descriptor(Direction::receive));
    for (;;) {
      const auto message = connection_.receive_vector(no_wait);
      if (message.is(Errc::end_of_stream)) return;
      if (message.is(Errc::would_block)) {
        readable(descriptor, -1ms);
      } else {
        require_same(message.value(), nth_message(steps_++));
      }
    }
  }

  void send_blocks() {
    InFlight sends(connection_, [](std::uint64_t tag, const Buffer&, std::uint64_t size) {
      require_equal(size, nth_block(tag).size());
    });
    sends.see_through([&] {
      for (; !enough_; ++steps_) {
        const Buffer block = slice(sends.free_buffer(steps_), 0, nth_block(steps_).size());
        fill(block.bytes(), nth_block(steps_));
        connection_.start_send(block, steps_).value();
        sends.started(steps_);
      }
    });
  }

  void receive_blocks() {
    InFlight receives(connection_, [](std::uint64_t tag, const Buffer& buffer, std::uint64_t size) {
      require_same(buffer.bytes().first(size), nth_block(tag));
    });
    receives.see_through([&] {
      for (; message_follows(connection_); ++steps_) {
        if (steps_ % 5 == 4) {
          require_same(connection_.receive_vector().value(), nth_block(steps_));
          receives.free_buffer(steps_);
        } else {
          connection_.start_receive(receives.free_buffer(steps_), steps_).value();
          receives.started(steps_);
        }
      }
    });
  }

  void use_memory() {
    const RemoteHandle handle = must(RemoteHandle::parse(connection_.receive_vector().value()));
    const auto start_of = [](std::uint64_t tag) { return tag % 1000; };
    InFlight gets(connection_, [&](std::uint64_t tag, const Buffer& buffer, std::uint64_t size) {
      require_same(buffer.bytes().first(size), payload(0, largest_step()).after(start_of(tag)));
    });
    gets.see_through([&] {
      for (; !enough_; ++steps_) {
        const std::size_t start = start_of(steps_);
        const Buffer place = slice(gets.free_buffer(steps_), 0, largest_step() - start);
        connection_.start_get(handle, get_offset + start, place, steps_).value();
        gets.started(steps_);
        if (steps_ % 4 == 3) require_equal(connection_.fetch_add(handle, 0, 4).value(), steps_ - 3);
        if (steps_ % 4 == 3) connection_.put(handle, put_offset, payload(steps_, put_size)).value();
      }
    });
    connection_.fetch_add(handle, 0, steps_ % 4).value();
  }

  void lend_memory() {
    const Buffer memory = blank(get_offset + largest_step());
    fill(memory.bytes().after(get_offset), payload(0, largest_step()));
    Grant grant = connection_.expose(memory, Access::read | Access::write | Access::atomic).value();
    connection_.send(grant.handle().bytes()).value();
    require(!message_follows(connection_), "the user sends nothing");
    grant.revoke().value();
    steps_ = *reinterpret_cast<const std::uint64_t*>(memory.data());
    if (steps_ < 4) return;
    require_same(memory.bytes().after(put_offset).first(put_size), payload(steps_ / 4 * 4 - 1, put_size));
  }

  Connection& connection_;
  std::atomic<std::uint64_t>& steps_;
  const std::atomic<bool>& enough_;
};

}  // namespace

void run_flow(Flow flow, bool leads, Connection& connection, Progress& progress) {
  FlowEnd end(connection, progress);
  leads ? end.lead(flow) : end.follow(flow);
}

AllTraffic::AllTraffic(Stage& stage, const Options& options) {
  open(true, [&] { return stage.connect(options); });
  start();
}

AllTraffic::AllTraffic(Peer& peer, const Options& options) {
  open(false, [&] { return peer.accept(options); });
  start();
}

AllTraffic::AllTraffic() {
  Listener listener = open_listener(narrow());
  open(true, [&] { return dial(listener, narrow()); });
  open(false, [&] { return checked(listener.accept()); });
  start();
}

AllTraffic::~AllTraffic() {
  for (End& end : ends_) end.connection.abort();
}

void AllTraffic::open(bool first, const std::function<Connection()>& connect) {
  for (const Flow flow : all_flows) {
    for (const bool leads : {first, !first}) {
      End& end = ends_.emplace_back();
      end.flow = flow;
      end.leads = leads;
      end.connection = connect();
    }
  }
}

void AllTraffic::start() {
  for (End& end : ends_) {
    end.outcome = std::async(std::launch::async, [&end] {
      try {
        run_flow(end.flow, end.leads, end.connection, end.progress);
      } catch (const std::exception& failure) {
        end.connection.abort();
        // Printed too, since the failure that is reported first may only be the echo of this one.
        std::fprintf(stderr, "flow %d, %s, step %lu: %s\n", static_cast<int>(end.flow),
                     end.leads ? "leader" : "follower", end.progress.steps.load(), failure.what());
        throw;
      }
    });
  }
}

void AllTraffic::await_progress() {
  std::vector<std::pair<End*, std::uint64_t>> goals;
  for (End& end : ends_) {
    if (end.leads) goals.emplace_back(&end, end.progress.steps + 4);
  }
  for (const auto& goal : goals) {
    End& end = *goal.first;
    eventually([&] {
      if (end.outcome.wait_for(0s) == std::future_status::ready) end.outcome.get();
      return end.progress.steps >= goal.second;
    });
  }
}

void AllTraffic::finish() {
  await_progress();
  for (End& end : ends_) end.progress.enough = true;
  for (End& end : ends_) end.outcome.get();
}

}  // namespace hawser::test
