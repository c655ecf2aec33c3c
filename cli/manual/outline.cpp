#include "manual/outline.hpp"

#include <algorithm>

namespace hawser::cli::manual {
namespace {

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

/// The two spaces in "-m,  --msg_size" only align.
std::size_t find_gap(std::string_view line) {
  std::size_t gap = line.find("  ");
  while (gap != std::string_view::npos && line[gap - 1] == ',') gap = line.find("  ", gap + 2);
  return std::min(gap, line.find(" * "));
}

Entry entry_of(std::string_view indented, bool needs_meaning) {
  const std::string line = trimmed(indented);
  const std::size_t gap = find_gap(line);
  if (gap != std::string::npos) return {line.substr(0, gap), trimmed(line.substr(gap))};
  return needs_meaning ? Entry{"", line} : Entry{line, ""};
}

Section section_of(std::string_view paragraph) {
  constexpr std::string_view usage = "Usage:";
  const std::string_view first = paragraph.substr(0, paragraph.find('\n'));
  const std::string_view heading = first.starts_with(usage) ? usage : first;
  if (!heading.ends_with(':')) return {"", {{"", std::string(paragraph)}}};
  Section section{std::string(heading.substr(0, heading.size() - 1)), {}};
  for (const std::string_view line : split(paragraph.substr(heading.size()), "\n")) {
    section.entries.push_back(entry_of(line, heading != usage));
  }
  return section;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (end != 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + separator.size(), text.size()));
  }
  return pieces;
}

std::vector<Section> outline(std::string_view help) {
  std::vector<Section> sections;
  for (const std::string_view paragraph : split(help, "\n\n")) sections.push_back(section_of(paragraph));
  return sections;
}

}  // namespace hawser::cli::manual
