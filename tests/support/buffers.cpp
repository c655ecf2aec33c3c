#include "support/buffers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "support/traffic.hpp"

namespace hawser::test {
namespace {

// A multiple of 8, for atomics, that is no multiple of a page or a cache line.
constexpr std::size_t guard_size = 4200;

Buffer mapped_file(ConstBytes content) {
  const std::shared_ptr<std::FILE> file(std::tmpfile(), std::fclose);
  require(write(fileno(file.get()), content.data(), content.size()) == std::ssize(content),
          "the file is written");
  const auto memory = map(content.size(), PROT_READ, fileno(file.get()));
  return must(Buffer::wrap_read_only({memory.get(), content.size()}, memory));
}

}  // namespace

std::shared_ptr<void> map(std::size_t size, int protection, int file) {
  void* memory =
      mmap(nullptr, size, protection, file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
  require(memory != MAP_FAILED, "mmap works");
  return {memory, [size](void* mapped) { munmap(mapped, size); }};
}

int memory_file(ConstBytes content) {
  const int file = memfd_create("test", MFD_CLOEXEC);
  require(write(file, content.data(), content.size()) == std::ssize(content), "the file is written");
  return file;
}

Buffer blank(std::size_t size, Memory memory) {
  if (memory == Memory::heap) {
    const auto heap = std::make_shared<Scratch>(size);
    return must(Buffer::wrap(*heap, heap));
  }
  if (memory == Memory::tmpfs) {
    const int file = memory_file(Scratch(size));
    const auto mapped = map(size, PROT_READ | PROT_WRITE, file);
    close(file);
    return must(Buffer::wrap({mapped.get(), size}, mapped));
  }
  return must(Buffer::allocate(size, memory == Memory::huge ? Pages::huge : Pages::ordinary));
}

Buffer buffer_of(ConstBytes content, Memory memory) {
  if (memory == Memory::read_only_file) return mapped_file(content);
  Buffer buffer = blank(content.size(), memory);
  fill(buffer.bytes(), content);
  return buffer;
}

Buffer slice(const Buffer& whole, std::size_t offset, std::size_t size) {
  return must(whole.slice(offset, size));
}

void fill(Bytes bytes, ConstBytes content) {
  if (!content.empty()) std::memcpy(bytes.data(), content.data(), content.size());
}

Guarded::Guarded(ConstBytes content, Memory memory) {
  Scratch all(content.size() + 2 * guard_size);
  fill(all, payload(0, guard_size));
  fill(Bytes(all).after(guard_size), content);
  fill(Bytes(all).after(guard_size + content.size()), payload(0, guard_size));
  whole_ = buffer_of(all, memory);
  inside_ = slice(whole_, guard_size, content.size());
}

void Guarded::expect(ConstBytes content, Where where) const {
  require_same(whole_.bytes().first(guard_size), payload(0, guard_size), where);
  require_same(whole_.bytes().after(guard_size + inside_.size()), payload(0, guard_size), where);
  require_same(inside_.bytes(), content, where);
}

void send_handle(Connection& owner, const Grant& grant, Where where) {
  must(owner.send(grant.handle().bytes()), where);
}

RemoteHandle receive_handle(Connection& user, Where where) {
  return must(RemoteHandle::parse(must(user.receive_vector(), where)), where);
}

Exposed::Exposed(Connection& owner, Connection& user, ConstBytes content, Access access, Memory memory)
    : Guarded(content, memory), grant(must(owner.expose(inside(), access))) {
  send_handle(owner, grant);
  handle = receive_handle(user);
}

std::map<std::uint64_t, Result<std::uint64_t>> take_completions(Connection& connection, std::size_t count,
                                                                Where where) {
  std::map<std::uint64_t, Result<std::uint64_t>> taken;
  std::array<Completion, 7> room;
  while (taken.size() < count) {
    const auto wanted = std::span(room).first(std::min(room.size(), count - taken.size()));
    for (const Completion& each : must(connection.completions(wanted), where)) {
      require(taken.emplace(each.tag, each.result).second, "no tag completes twice", where);
    }
  }
  return taken;
}

Result<std::uint64_t> completion_of(Connection& connection, std::uint64_t tag, Where where) {
  const auto taken = take_completions(connection, 1, where);
  require_equal(taken.begin()->first, tag, where);
  return taken.begin()->second;
}

}  // namespace hawser::test
