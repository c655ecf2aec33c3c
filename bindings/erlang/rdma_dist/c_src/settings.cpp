#include "settings.hpp"

#include <cstdlib>

#include <hawser/text.hpp>
#include <hawser/waiter.hpp>

namespace rdma_drv {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

hawser::Result<std::chrono::nanoseconds> default_spin() {
  const char* text = std::getenv("HAWSER_SPIN");
  if (text == nullptr || *text == '\0') return hawser::Waiter::default_spin;
  const auto spin = hawser::parse_duration(text);
  return spin ? spin : spin.error().within("HAWSER_SPIN");
}

}  // namespace

bool Mode::update(Request& request) {
  bool ran_out = false;
  for (int pairs = request.map(); pairs > 0; --pairs) {
    const std::string key = request.atom();
    if (key == "mode") {
      binary = request.atom() == "binary";
    } else if (key == "active") {
      const std::string value = request.atom();
      active = value == "true" ? Active::yes : value == "once" ? Active::once : Active::no;
    } else {
      count = (active == Active::counted ? count : 0) + request.integer();
      ran_out = count <= 0;
      active = ran_out ? Active::no : Active::counted;
    }
  }
  return ran_out;
}

bool Mode::spend() {
  const bool ran_out = active == Active::counted && --count == 0;
  if (ran_out || active == Active::once) active = Active::no;
  return ran_out;
}

hawser::Result<Settings> Settings::read(Request& request) {
  const auto spin = default_spin();
  if (!spin) return spin.error();
  // A scheduler polls between other work, so the library itself must not.
  Settings settings{{.spin = microseconds(0)}, *spin};
  hawser::Options& options = settings.options;
  for (int pairs = request.map(); pairs > 0; --pairs) {
    const std::string key = request.atom();
    if (key == "transport") {
      const auto transports = hawser::Transports::parse(request.binary());
      if (!transports) return transports.error();
      options.transports = *transports;
    } else if (key == "window") {
      options.window = request.integer();
    } else if (key == "queue_depth") {
      options.queue_depth = static_cast<unsigned>(request.integer());
    } else if (key == "max_message") {
      options.max_message = request.integer();
    } else if (key == "connect_timeout") {
      options.connect_timeout = milliseconds(request.integer());
    } else if (key == "keepalive") {
      options.keepalive = milliseconds(request.integer());
    } else if (key == "spin") {
      settings.spin = microseconds(request.integer());
    } else if (key == "source") {
      options.source_address = request.binary();
    } else if (key == "device") {
      options.device = request.binary();
    } else if (key == "tos") {
      options.type_of_service = static_cast<std::uint8_t>(request.integer());
    } else if (key == "backlog") {
      options.backlog = static_cast<unsigned>(request.integer());
    } else {
      return hawser::Error(hawser::Errc::invalid_argument, "there is no option " + key);
    }
  }
  return settings;
}

}  // namespace rdma_drv
