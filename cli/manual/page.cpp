#include "manual/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <fstream>

#include <hawser/version.hpp>

#include "common/failure.hpp"
#include "manual/outline.hpp"

namespace hawser::cli::manual {
namespace {

/// Escaped so that what a reader copies from the page is the ASCII that was meant.
std::string roff(std::string_view text) {
  std::string escaped;
  for (const std::string_view line : split(text, "\n")) {
    if (!escaped.empty()) escaped += '\n';
    if (line.starts_with('.')) escaped += "\\&";
    for (const char letter : line) {
      if (letter == '-') {
        escaped += "\\-";
      } else if (letter == '\'') {
        escaped += "\\(aq";
      } else if (letter == '\\') {
        escaped += "\\e";
      } else if (letter != ' ' || !escaped.ends_with(' ')) {
        escaped += letter;
      }
    }
  }
  return escaped;
}

std::string capitals(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(letter));
  return text;
}

std::string page_name(const Command& command) {
  return command.name.empty() ? "hawser" : fmt::format("hawser-{}", command.name);
}

std::string heading_of(const Section& section) {
  if (section.title == "Usage") return "SYNOPSIS";
  if (section.title.empty()) return "DESCRIPTION";
  return section.entries.front().is_option() ? "OPTIONS" : capitals(section.title);
}

std::string body_of(const Section& section) {
  std::string text;
  if (section.entries.front().is_option() && section.title != "Options") {
    text = fmt::format(".SS {}\n", roff(section.title));
  }
  for (const auto& [term, meaning] : section.entries) {
    if (term.empty()) {
      text += fmt::format(".PP\n{}\n", roff(meaning));
    } else if (meaning.empty()) {
      text += fmt::format("\\fB{}\\fR\n.br\n", roff(term));
    } else {
      text += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(term), roff(meaning));
    }
  }
  return text;
}

std::string page(const Command& command, std::span<const Command> commands) {
  std::string text = fmt::format(
      ".TH {} 1 \"\" \"Hawser {}\" \"Hawser Manual\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n",
      roff(capitals(page_name(command))), version(), roff(page_name(command)), roff(command.summary));
  const std::vector<Section> sections = outline(command.help());
  // Sections that share a heading come together, where the first of them stands.
  std::vector<std::string> headings;
  for (const Section& first : sections) {
    const std::string heading = heading_of(first);
    if (std::ranges::count(headings, heading) != 0) continue;
    headings.push_back(heading);
    text += fmt::format(".SH {}\n", roff(heading));
    for (const Section& section : sections) {
      if (heading_of(section) == heading) text += body_of(section);
    }
  }
  text += ".SH SEE ALSO\n";
  for (const Command& other : commands) {
    if (other.name != command.name) text += fmt::format(".BR {} (1),\n", roff(page_name(other)));
  }
  return text + ".BR hawser (7)\n";
}

}  // namespace

void write_pages(std::span<const Command> commands, std::string_view folder) {
  for (const Command& command : commands) {
    const std::string path = fmt::format("{}/{}.1", folder, page_name(command));
    std::ofstream file(path);
    if (!(file << page(command, commands) << std::flush))
      throw_error(Error::from_errno("cannot write " + path));
  }
}

}  // namespace hawser::cli::manual
