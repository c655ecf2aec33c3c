#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hawser::cli::doctor {

enum class Verdict : std::uint8_t { ok, warning, failed };

struct Finding {
  Verdict verdict = Verdict::ok;
  std::string_view check;
  std::string subject;    ///< A device, a port or a server.
  std::string_view code;  ///< Names the fault for scripts; empty if there is none.
  std::string detail;
  std::string remedy;
};

/// Prints findings as they are made.
class Chart {
 public:
  explicit Chart(bool json) : json_(json) {}

  void add(const Finding& finding);
  void pass(std::string_view check, const std::string& subject, const std::string& detail) {
    add({Verdict::ok, check, subject, "", detail});
  }
  bool has_failure() const { return has_failure_; }

 private:
  bool json_;
  bool has_failure_ = false;
};

}  // namespace hawser::cli::doctor
