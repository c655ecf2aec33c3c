#pragma once

#include <unordered_map>

#include "connection/transfer/context.hpp"
#include "connection/transfer/exposure.hpp"
#include "os/counter.hpp"

namespace hawser::core {

/// The ranges that the peer may reach, from their opening until nothing touches them any more.
class Grants {
 public:
  /// A bulk message's own notices say when the peer has finished; the user's grant can end at any time.
  enum class Purpose : std::uint8_t { user, bulk };

  explicit Grants(Context& context) : context_(context) {}

  std::shared_ptr<Exposure> open(const Buffer& range, Access access, Purpose purpose);
  /// Null unless it is open.
  const Exposure* find(std::uint64_t id) const;
  /// `when_closed` may be called from here. Does nothing to one that is closing already.
  void close(std::uint64_t id, std::function<void()> when_closed = {});

  void note_unpermitted(std::uint64_t id);
  /// Looks at those that are closing. False while one has to be looked at again.
  bool review();
  /// Once the link is dead.
  void close_all();

 private:
  using Table = std::unordered_map<std::uint64_t, std::shared_ptr<Exposure>>;

  Context& context_;
  std::uint64_t last_id_ = os::first_count;
  Table open_;
  Table awaiting_peer_;
  std::vector<std::shared_ptr<Exposure>> closing_;
};

Error revoked_by_us();
Error revoked_by_peer();

}  // namespace hawser::core
