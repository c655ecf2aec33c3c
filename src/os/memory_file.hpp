#pragma once

#include <cstddef>

#include "os/descriptor.hpp"

namespace hawser::os {

/// A file in memory, with no name in any folder, whose size can never change. The size is rounded up to
/// whole pages.
Result<Descriptor> create_memory_file(const char* label, std::size_t size, bool huge_pages = false);

/// The size below which `file` cannot shrink: 0 unless it is sealed against that.
std::size_t sealed_size(const Descriptor& file);
/// Huge pages can be punched out and then run short, which kills whoever touches them.
bool has_ordinary_pages(const Descriptor& file);

}  // namespace hawser::os
