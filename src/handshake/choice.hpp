#pragma once

#include <optional>
#include <vector>

#include "link/setup.hpp"

namespace hawser::handshake {

/// Which transports are still in the running for a connection, and why each of the others is not.
class Choice {
 public:
  struct Candidate {
    const link::Provider* provider;
    os::Fields peer_description;
    std::optional<std::string> reason;  ///< Set once it is out.
  };

  Choice();

  /// Adds an offer for each transport to `hello`.
  void offer(const link::Meeting& meeting, os::Fields& hello);
  void consider(const os::Fields& peer_hello);

  /// The fastest that is left, or null.
  const Candidate* best() const;
  /// The one that the peer names, if it is left.
  const Candidate* named(std::optional<std::uint64_t> number) const;
  std::size_t left() const;
  void rule_out(Transport transport, std::string reason, bool tried);
  void keep_only(Transport transport, const std::string& reason);

  std::vector<Path::PassedOver> passed_over(Transport chosen) const;
  unsigned fallbacks() const { return fallbacks_; }
  Error nothing_works() const;
  std::size_t bytes_held() const;

 private:
  std::vector<Candidate> candidates_;
  unsigned fallbacks_ = 0;
};

/// A reason that the peer gave, made safe to show.
std::string peer_reason(const os::Fields& message);

}  // namespace hawser::handshake
