#include "connection/side.hpp"

#include "connection/session.hpp"

namespace hawser::core {

Side::Side(Session& session, link::Party party)
    : session_(session),
      waiter_(session.settings().spin),
      control_(session.control),
      party_(party),
      // Enough for a whole window, yet a peer that keeps pace cannot hold an event loop for a whole message.
      most_steps_(16 + session.path().send_window / step_budget) {}

void Side::arm_source() { session_.link().arm(party_); }

int Side::source() const { return session_.link().descriptor(); }

bool Side::cheap_to_poll() const { return session_.path().transport != Transport::tcp; }

bool Side::arm_or_sleep(bool armed, Clock::time_point expiry) {
  if (armed) {
    sleeps_.add();
    bell.sleep(source(), expiry);
  } else {
    bell.arm(Bell::sleeper);
    arm_source();
  }
  return !armed;
}

}  // namespace hawser::core
