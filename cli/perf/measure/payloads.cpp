#include "perf/measure/payloads.hpp"

#include <endian.h>
#include <sys/mman.h>

#include <cstring>

#include "common/failure.hpp"
#include "perf/session.hpp"

namespace hawser::cli::perf {
namespace {

/// The bytes of one message. Each word depends on the message's number and on its own place, so stale,
/// shifted and swapped data all show. The first byte is the low byte of the number.
class Pattern {
 public:
  explicit Pattern(std::uint64_t number) noexcept
      : first_((number + 1) * 0xd1342543de82ef95 << 8 | (number & 0xff)) {}

  void write(Bytes message) const noexcept {
    std::size_t at = 0;
    for (; at + 8 <= message.size(); at += 8) {
      const std::uint64_t word = word_at(at);
      std::memcpy(message.data() + at, &word, 8);
    }
    for (; at < message.size(); ++at) message.data()[at] = byte_at(at);
  }

  /// The place of the first wrong byte, or the size.
  std::size_t mismatch(ConstBytes message) const noexcept {
    std::size_t at = 0;
    for (; at + 8 <= message.size(); at += 8) {
      const std::uint64_t word = word_at(at);
      if (std::memcmp(message.data() + at, &word, 8) != 0) break;
    }
    while (at < message.size() && message.data()[at] == byte_at(at)) ++at;
    return at;
  }

  std::byte byte_at(std::size_t at) const noexcept {
    return static_cast<std::byte>(le64toh(word_at(at)) >> (at % 8 * 8));
  }

 private:
  std::uint64_t word_at(std::size_t at) const noexcept {
    return htole64(first_ + at / 8 * 0x9e3779b97f4a7c15);
  }

  std::uint64_t first_;
};

// Where messages can be lost, the receiver learns a message's number from its first byte. A message of one
// byte would then be right whatever it held, so it is always number 0.
std::uint64_t self_described(std::uint64_t number, std::size_t size) { return size > 1 ? number & 0xff : 0; }

}  // namespace

PlainMemory::PlainMemory(std::size_t size) : size_(size) {
  const std::size_t length = std::max<std::size_t>(size, 1);
  void* start =
      mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (start == MAP_FAILED) fail(Errc::out_of_memory, "cannot allocate {} bytes for messages", size);
  start_ = {start, Unmap{length}};
}

void PlainMemory::Unmap::operator()(void* start) const noexcept { munmap(start, length); }

Payloads::Payloads(const Session& session, Meter& meter) noexcept
    : meter_(meter),
      verifying_(session.settings.verify != 0),
      reading_(verifying_ || (session.settings.access_recv != 0 && session.uses(Parameter::access_recv))),
      in_order_(session.test.family.reliable),
      spoil_next_(session.settings.inject_error != 0) {}

void Payloads::write(Bytes message, std::uint64_t number) noexcept {
  Pattern(in_order_ ? number : self_described(number, message.size())).write(message);
  if (spoil_next_ && !message.empty()) {
    message.data()[message.size() / 2] ^= std::byte{0x10};
    // Where the one spoilt message could be lost, all are spoilt.
    spoil_next_ = !in_order_;
  }
}

std::uint64_t Payloads::number_of_next(ConstBytes message) const noexcept {
  if (in_order_ || message.empty()) return inspected_;
  return self_described(static_cast<std::uint64_t>(message.data()[0]), message.size());
}

bool Payloads::is_next(ConstBytes message) const noexcept {
  return Pattern(number_of_next(message)).mismatch(message) == message.size();
}

void Payloads::verify(ConstBytes message, std::uint64_t number) {
  const Pattern pattern(number);
  if (const std::size_t at = pattern.mismatch(message); at != message.size()) {
    throw Corruption(fmt::format("verification failed: byte {} of message {} is {:#04x}, not {:#04x}", at,
                                 inspected_ + 1, static_cast<unsigned>(message.data()[at]),
                                 static_cast<unsigned>(pattern.byte_at(at))));
  }
  ++inspected_;
  meter_.count(Counter::verified);
}

void Payloads::inspect_next(ConstBytes message) {
  if (verifying_) {
    verify(message, number_of_next(message));
    return;
  }
  constexpr std::size_t cache_line = 64;
  const volatile std::byte* bytes = message.data();
  for (std::size_t at = 0; at < message.size(); at += cache_line) [[maybe_unused]]
    const std::byte seen = bytes[at];
}

}  // namespace hawser::cli::perf
