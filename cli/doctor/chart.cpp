#include "doctor/chart.hpp"

#include <fmt/format.h>

#include <array>

#include <hawser/text.hpp>

#include "common/print.hpp"
#include "common/record.hpp"

namespace hawser::cli::doctor {

void Chart::add(const Finding& finding) {
  has_failure_ = has_failure_ || finding.verdict == Verdict::failed;
  const std::string status = std::array{"ok", "warning", "failed"}[static_cast<std::size_t>(finding.verdict)];
  if (json_) {
    return print(to_json({{"check", std::string(finding.check)},
                          {"subject", finding.subject},
                          {"status", status},
                          {"code", std::string(finding.code)},
                          {"detail", finding.detail},
                          {"remedy", finding.remedy}}));
  }
  const std::string about = finding.subject.empty() ? "" : finding.subject + ": ";
  print(fmt::format("{:<9}{:<15}{}\n", status, finding.check, printable(about + finding.detail)));
  if (!finding.remedy.empty()) print(fmt::format("{:<24}fix: {}\n", "", printable(finding.remedy)));
}

}  // namespace hawser::cli::doctor
