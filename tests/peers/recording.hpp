#pragma once

#include <fmt/format.h>

#include <sstream>

#include "support/suite.hpp"

// The bytes that docs/protocol.md describes, so a line here changes only with that page. Each passes from a
// real writer to a real reader, and is compared on the way.

namespace hawser::test {

inline constexpr int any_byte = -1;

/// Pairs of hexadecimal digits, ?? for a byte that varies, and 'text'. A word that ends in *N stands N times.
inline std::vector<int> read_recording(const std::string& recording) {
  std::vector<int> bytes;
  std::istringstream words(recording);
  for (std::string word; words >> std::ws, words.peek() != EOF;) {
    if (words.peek() == '\'') {
      std::getline(words.ignore(), word, '\'');
      bytes.insert(bytes.end(), word.begin(), word.end());
      continue;
    }
    words >> word;
    const std::size_t star = std::min(word.find('*'), word.size());
    for (int times = star < word.size() ? std::stoi(word.substr(star + 1)) : 1; times > 0; --times) {
      for (std::size_t at = 0; at < star; at += 2)
        bytes.push_back(word[at] == '?' ? any_byte : std::stoi(word.substr(at, 2), nullptr, 16));
    }
  }
  return bytes;
}

inline void expect_recorded(ConstBytes actual, const std::string& recording, Where where = Where::current()) {
  const auto matches = [](int recorded, std::byte byte) {
    return recorded == any_byte || recorded == int(byte);
  };
  if (std::ranges::equal(read_recording(recording), actual.span(), matches)) return;
  std::string digits;
  for (const std::byte byte : actual.span()) digits += fmt::format("{:02x}", unsigned(byte));
  ADD_FAILURE_AT(where.file_name(), int(where.line())) << "the bytes are now " << digits;
}

inline std::string recorded(const std::string& recording) {
  const std::vector<int> bytes = read_recording(recording);
  return {bytes.begin(), bytes.end()};
}

}  // namespace hawser::test
