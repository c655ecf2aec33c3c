#pragma once

#include "simulated/seeded/party.hpp"

namespace hawser::seeded {

/// Both ends of one connection, from the first message to the last check.
class Conversation {
 public:
  Conversation(Connection client, Connection server, bool harmed, Random random);
  Conversation(const Conversation&) = delete;

  /// From here on calls may fail.
  void harm() { ends[0].harmed = ends[1].harmed = true; }
  void revoke(Party& owner);
  bool over() const { return closed_ == ends.size(); }
  /// Once it is over and everything has settled.
  void verify();

  std::array<Party, 2> ends;

 private:
  void plan(Party& party);
  void expose(Party& party);
  void close(Party& party, Random random);
  static void close_in_background(Party& party);

  Random random_;
  std::size_t closed_ = 0;
  std::map<const Party*, Scratch> at_revocation_;
};

}  // namespace hawser::seeded
