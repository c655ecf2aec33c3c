#pragma once

#include <array>
#include <map>
#include <memory>

#include "support/checks.hpp"

namespace hawser::test {

/// Where the memory of a Buffer comes from.
enum class Memory { allocated, huge, heap, tmpfs, read_only_file };
inline constexpr std::array writable_memories{Memory::allocated, Memory::huge, Memory::heap, Memory::tmpfs};

/// A Buffer that holds `content`.
Buffer buffer_of(ConstBytes content, Memory memory = Memory::allocated);
Buffer blank(std::size_t size, Memory memory = Memory::allocated);
Buffer slice(const Buffer& whole, std::size_t offset, std::size_t size);
void fill(Bytes bytes, ConstBytes content);

/// Maps memory that the result unmaps. Without a file, the memory is private.
std::shared_ptr<void> map(std::size_t size, int protection, int file = -1);
/// A nameless file on tmpfs, to be closed by the caller.
int memory_file(ConstBytes content);

/// A slice of a Buffer, with known bytes on both sides that no transfer may change.
class Guarded {
 public:
  explicit Guarded(ConstBytes content, Memory memory = Memory::allocated);

  const Buffer& inside() const { return inside_; }
  /// The slice holds `content`, and the guards are whole.
  void expect(ConstBytes content, Where where = Where::current()) const;

 private:
  Buffer whole_;
  Buffer inside_;
};

void send_handle(Connection& owner, const Grant& grant, Where where = Where::current());
RemoteHandle receive_handle(Connection& user, Where where = Where::current());

/// Guarded memory that one end has exposed, and the handle as the other end received it.
struct Exposed : Guarded {
  Exposed(Connection& owner, Connection& user, ConstBytes content, Access access,
          Memory memory = Memory::allocated);

  Grant grant;
  RemoteHandle handle;
};

/// Takes exactly `count` completions, no two with the same tag.
std::map<std::uint64_t, Result<std::uint64_t>> take_completions(Connection& connection, std::size_t count,
                                                                Where where = Where::current());
/// Takes one completion, which has to have that tag.
Result<std::uint64_t> completion_of(Connection& connection, std::uint64_t tag,
                                    Where where = Where::current());

}  // namespace hawser::test
