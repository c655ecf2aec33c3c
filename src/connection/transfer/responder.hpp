#pragma once

#include "connection/transfer/grants.hpp"

namespace hawser::core {

/// The owner's half of the emulation: does to our memory what the peer's requests ask.
class Responder {
 public:
  Responder(Context& context, const Grants& grants) : context_(context), grants_(grants) {}

  void handle(const Notice& request);

  bool expects_pieces() const { return put_.size > 0; }
  /// Where the rest of the current put belongs; empty if its grant has gone.
  Bytes destination() const;
  void advance(std::size_t size);

 private:
  const Exposure* admit(const Notice& request, Access needed, std::uint64_t size);
  void answer(std::uint64_t value);

  Context& context_;
  const Grants& grants_;
  Notice put_;  // What is left of it.
};

}  // namespace hawser::core
