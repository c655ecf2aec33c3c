#include "fuzz/program.hpp"

#include "connection/session.hpp"
#include "support/forged.hpp"

extern "C" void __asan_poison_memory_region(const volatile void* start, std::size_t size);
extern "C" void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);

namespace hawser::fuzz {
namespace {

constexpr std::size_t range_stride = 12 << 10;

/// Reads every byte, under the eyes of AddressSanitizer.
void touch(ConstBytes bytes) { const std::vector copy(bytes.data(), bytes.data() + bytes.size()); }

}  // namespace

Program::Program(std::unique_ptr<link::Link> link, const link::Key& key) {
  static const Buffer memory = Buffer::allocate((ranges + 1) * range_stride).value();
  memory_ = memory;
  __asan_poison_memory_region(memory.data(), memory.size());
  for (std::size_t index = 0; index < ranges; ++index) {
    ranges_[index] = memory.slice(index * range_stride + range_stride / 2, range_size).value();
    __asan_unpoison_memory_region(ranges_[index].data(), range_size);
    std::memset(ranges_[index].data(), index == readable || index == source ? int(public_byte) : 's',
                range_size);
  }

  const Path path = link->path();
  const link::Settings settings{.max_message = 1 << 20, .linger = {}, .spin = {}};
  auto session = std::make_unique<core::Session>(handshake::Established{
      {.settings = settings, .token = std::string(link::token_size, 0)}, std::move(link), path, 1 << 20});
  session_ = session.get();
  connection_ = Connection(std::move(session));
  grants_ = {connection_.expose(ranges_[readable], Access::read).value(),
             connection_.expose(ranges_[writable], Access::write).value(),
             connection_.expose(ranges_[atomic], Access::atomic).value()};
  const std::uint64_t their_mark = core::Handles::word(grants_[0].handle(), core::Handles::connection) ^ 1;
  theirs_ =
      test::forged_handle(their_mark, {1, key}, range_size, Access::read | Access::write | Access::atomic);
}

Program::~Program() {
  if (!closed()) {
    connection_.abort();
    session_->control.serve();
    take_completions();
    insist(started_.empty(), "everything that was started completes");
  }
  connection_ = {};
  static const std::vector unchanged(range_size, public_byte);
  for (const Range range : {readable, source}) {
    __asan_unpoison_memory_region(ranges_[range].data(), range_size);
    insist(std::memcmp(ranges_[range].data(), unchanged.data(), range_size) == 0,
           "nothing is written without the right");
  }
}

bool Program::closed() const { return session_->status().has(core::Status::closed); }

Buffer Program::part_of(Range range, Input& input) const {
  const std::size_t size = input.number() % (range_size + 1);
  return ranges_[range].slice(range_size - size, size).value();
}

void Program::start(const Result<void>& outcome) {
  if (succeeded(outcome)) started_.insert(next_tag_++);
}

void Program::take_completions() {
  std::array<Completion, 4> room;
  while (const auto taken = connection_.completions(room, no_wait)) {
    for (const Completion& completion : *taken) {
      succeeded(completion.result);
      insist(started_.erase(completion.tag) == 1, "nothing completes twice, or without being started");
    }
  }
}

void Program::revoke(Range range) {
  if (succeeded(grants_[range].revoke(no_wait)))
    __asan_poison_memory_region(ranges_[range].data(), range_size);
}

void Program::call(Call what, Input& input) {
  Connection& ours = connection_;
  const auto room = [&] { return Bytes(room_).after(range_size - input.number() % (range_size + 1)); };
  const Deadline past = Deadline::Clock::now();
  switch (what) {
    case Call::receive: {
      const Bytes bytes = room();
      const auto size = ours.receive(bytes, no_wait);
      return insist(!succeeded(size) || *size <= bytes.size(), "a message fits where it was received");
    }
    case Call::receive_vector:
      return void(succeeded(ours.receive_vector(no_wait)));
    case Call::receive_some:
      return void(succeeded(ours.receive_some(room(), no_wait)));
    case Call::receive_buffer:
      return void(succeeded(ours.receive(part_of(landing, input), no_wait)));
    case Call::start_receive: {
      const auto incoming = ours.start_receive(part_of(landing, input), next_tag_, no_wait);
      return start(incoming ? Result<void>() : incoming.error());
    }
    case Call::read:
      return void(succeeded(ours.read(room(), no_wait)));
    case Call::peek: {
      const auto piece = ours.peek(no_wait);
      if (!succeeded(piece)) return;
      touch(piece->bytes);
      return void(succeeded(ours.consume(std::min<std::size_t>(input.number(), piece->bytes.size()))));
    }
    case Call::next:
      if (const auto incoming = ours.next(no_wait); succeeded(incoming)) touch(incoming->header);
      return void(ours.ready(Direction::receive));
    case Call::discard:
      return void(succeeded(ours.discard(no_wait)));
    case Call::send:
      return void(succeeded(ours.send(part_of(source, input).bytes(), no_wait)));
    case Call::send_buffer:
      return void(succeeded(ours.send(part_of(source, input), no_wait)));
    case Call::start_send:
      return start(ours.start_send(part_of(source, input), next_tag_, no_wait));
    case Call::withdraw:
      return void(succeeded(ours.withdraw(input.number())));
    case Call::get: {
      // It is freed at once, so an answer that comes late must go nowhere.
      std::vector<std::byte> passing(input.number() % range_size);
      return void(succeeded(ours.get(theirs_, 0, passing, past)));
    }
    case Call::start_get:
      return start(ours.start_get(theirs_, 0, part_of(fetched, input), next_tag_));
    case Call::start_put:
      return start(ours.start_put(theirs_, 0, part_of(source, input), next_tag_));
    case Call::start_atomic:
      return start(ours.start_fetch_add(theirs_, 0, 1, next_tag_));
    case Call::completions:
      return take_completions();
    case Call::check:
      return void(succeeded(ours.check(no_wait)));
    case Call::revoke:
      return revoke(static_cast<Range>(input.number() % grants_.size()));
    case Call::close:
      return void(succeeded(input.number() == 0 ? ours.flush(no_wait) : ours.close_together(no_wait)));
    default:
      session_->link().arm(link::Party::control);
      session_->control.serve();
  }
}

}  // namespace hawser::fuzz
