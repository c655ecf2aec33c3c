#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace hawser::cli {

struct Field {
  std::string name;
  std::variant<std::string, std::uint64_t, double> value;
};

/// One result for programs to read.
using Record = std::vector<Field>;

/// A JSON object on one line.
std::string to_json(const Record& record);

}  // namespace hawser::cli
