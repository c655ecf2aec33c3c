#include <hawser/version.hpp>

namespace hawser {

std::string_view version() noexcept { return HAWSER_VERSION; }

}  // namespace hawser
