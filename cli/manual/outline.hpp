#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hawser::cli::manual {

/// A line of a list in a help text, such as an option and what it does. Prose has no term.
struct Entry {
  std::string term;
  std::string meaning;

  bool is_option() const { return term.starts_with('-'); }
  /// Whether it is marked as having --loc_ and --rem_ forms.
  bool per_side() const { return meaning.starts_with("* "); }
};

/// A paragraph of a help text. Prose has no title.
struct Section {
  std::string title;
  std::vector<Entry> entries;
};

/// Blank lines part the paragraphs. One that begins with "Usage:", or with a line that ends in a colon, is a
/// list, in which two spaces or a star part a term from its meaning.
std::vector<Section> outline(std::string_view help);

/// Leaves out the empty pieces.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);

}  // namespace hawser::cli::manual
