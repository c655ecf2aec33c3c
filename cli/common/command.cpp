#include "common/command.hpp"

#include <hawser/options.hpp>
#include <hawser/text.hpp>

#include "common/failure.hpp"

namespace hawser::cli {

void reject_option(std::string_view word) {
  fail(Errc::invalid_argument, "{} is not an option", printable(word));
}

void warn_of_unknown_variables() {
  for (const VariableFault& fault : check_environment()) {
    if (fault.ignored) note("warning: " + fault.message);
  }
}

int report_misuse(std::string_view command, const Exception& failure) {
  note(fmt::format("hawser {0}: {1}; try: hawser {0} --help", command, failure.what()));
  return usage_status;
}

}  // namespace hawser::cli
