#pragma once

#include "connection/receiver.hpp"

namespace hawser::core {

/// One call of `receive` on its way through a message, into ordinary memory or a Buffer.
class Receiver::Filling {
 public:
  /// `buffer` is what `list` is all of, if it is a Buffer. With a `tag` the call ends once the message has
  /// its destination.
  Filling(Receiver& receiver, std::span<const Bytes> list, Progress& progress, const Buffer* buffer = nullptr,
          std::optional<std::uint64_t> tag = {})
      : self_(receiver), list_(list), parts_(list), progress_(progress), buffer_(buffer), tag_(tag) {}

  Result<void> resume();
  Result<Step> step();
  Result<std::size_t> finish(const Result<void>& outcome);

  Result<std::size_t> run(Deadline deadline) {
    if (const auto resumed = resume(); !resumed) return resumed.error();
    return finish(self_.run(deadline, [this] { return step(); }));
  }

 private:
  bool continues_landing(const Progress& given) const;
  Result<Step> advance();
  Result<Step> begin_landing();
  Result<Step> await_landing();

  Receiver& self_;
  std::span<const Bytes> list_;
  Parts<Bytes> parts_;
  std::uint64_t capacity_ = parts_.left();
  Progress& progress_;
  const Buffer* buffer_;
  std::optional<std::uint64_t> tag_;
  bool landed_ = false;
};

}  // namespace hawser::core
