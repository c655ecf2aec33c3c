#pragma once

#include <memory>

#include <hawser/bytes.hpp>
#include <hawser/error.hpp>

#include "perf/measure/meter.hpp"

namespace hawser::cli::perf {

struct Session;

/// Data arrived, and was not what had been sent.
class Corruption : public Exception {
 public:
  explicit Corruption(std::string sentence) : Exception({Errc::protocol, std::move(sentence)}) {}
};

/// Zeroed memory, page-aligned and already backed by pages of its own.
class PlainMemory {
 public:
  explicit PlainMemory(std::size_t size);
  Bytes bytes() const noexcept { return {start_.get(), size_}; }

 private:
  struct Unmap {
    std::size_t length;
    void operator()(void* start) const noexcept;
  };
  std::unique_ptr<void, Unmap> start_;
  std::size_t size_;
};

/// What is done to the contents of messages: nothing, unless the user asked for --verify or --access_recv.
class Payloads {
 public:
  Payloads(const Session& session, Meter& meter) noexcept;

  bool verifying() const noexcept { return verifying_; }

  /// For the next message to leave, and the next to arrive.
  void prepare(Bytes message) noexcept {
    if (verifying_) [[unlikely]]
      write(message, prepared_++);
  }
  void inspect(ConstBytes message) {
    if (reading_) [[unlikely]]
      inspect_next(message);
  }

  /// Whether `inspect` would be content.
  bool is_next(ConstBytes message) const noexcept;

  /// For loops that number the messages themselves.
  void write(Bytes message, std::uint64_t number) noexcept;

  void verify(ConstBytes message, std::uint64_t number);

 private:
  void inspect_next(ConstBytes message);
  std::uint64_t number_of_next(ConstBytes message) const noexcept;

  Meter& meter_;
  bool verifying_;
  bool reading_;
  bool in_order_;
  bool spoil_next_;
  std::uint64_t prepared_ = 0;
  std::uint64_t inspected_ = 0;
};

}  // namespace hawser::cli::perf
