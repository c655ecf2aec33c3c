#include "settings.hpp"

namespace rdma_drv {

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
  Settings settings;
  hawser::Options& options = settings.options;
  for (int pairs = request.map(); pairs > 0; --pairs) {
    const std::string name = request.atom();
    const std::string text = request.binary();
    if (name == "port_name") {
      settings.port_name = text;
    } else if (const auto set = options.set(name, text); !set) {
      return set.error();
    }
  }
  return settings;
}

}  // namespace rdma_drv
