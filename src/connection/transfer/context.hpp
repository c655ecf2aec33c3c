#pragma once

#include "connection/transfer/outbox.hpp"
#include "os/counter.hpp"
#include "os/hash.hpp"

namespace hawser::core {

/// The most that one step moves, so that a transfer that never stalls still meets its deadline.
inline constexpr std::size_t step_budget = 1 << 20;

/// What the parts of the control lane work with. All of them run under `Control`'s lock.
class Context {
 public:
  Context(link::Link& link, std::uint64_t seed)
      : outbox(link.outlet(link::Lane::control)), remote(link.remote()), hash_seed(seed) {}

  /// Fails the connection because of something that the peer did.
  virtual void fault(const Error& error) = 0;
  /// A transfer has ended, so any direction may be able to progress.
  virtual void wake() = 0;
  virtual void complete(Completion completion) = 0;

  void violation(const char* what) { fault({Errc::protocol, std::string("the peer sent ") + what}); }
  /// Any thread.
  os::Digest digest_of(ConstBytes bytes) const { return os::Hash(hash_seed).add(bytes).digest(); }

  Outbox outbox;
  link::Remote* remote;
  /// Random, and the same at both ends. Any thread may read it.
  const std::uint64_t hash_seed;
  /// Bytes that this turn may still move. It keeps a turn short, and with it deadlines and the lock.
  std::int64_t budget = 0;
  os::Counter bytes_relayed;

 protected:
  ~Context() = default;
};

}  // namespace hawser::core
