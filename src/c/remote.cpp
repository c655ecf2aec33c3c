// Remote memory.

#include "c/boundary.hpp"

namespace hawser::c {
namespace {

static_assert(HAWSER_ACCESS_DEVICE_ATOMIC == static_cast<int>(Access::device_atomic) &&
              HAWSER_MAX_HANDLE == RemoteHandle::max_size && HAWSER_MAX_HEADER == Header::max_size);

/// Gives `use` a batch or, since one alone is quicker to start, the handle, offset and Buffer of the only
/// block.
int with_blocks(hawser_connection* connection, std::span<const hawser_block> blocks, auto use) {
  return guarded(
      [&] {
        std::vector<Block> batch;
        for (const hawser_block& block : blocks) {
          if (block.remote == nullptr || block.local == nullptr) return fail_with_null();
          const bool whole = block.local_offset == 0 && block.size == block.local->size();
          if (whole && blocks.size() == 1) return status_of(use(*block.remote, block.offset, *block.local));
          batch.push_back(
              {block.remote, block.offset, block.local->slice(block.local_offset, block.size).value()});
        }
        return status_of(use(std::span<const Block>(batch)));
      },
      connection);
}

}  // namespace

extern "C" {

int hawser_expose(hawser_connection* connection, const hawser_buffer* range, unsigned access,
                  hawser_grant** made) {
  return make(
      made, [&] { return connection->expose(*range, static_cast<Access>(std::min(access, 255U))); },
      connection, range);
}

const void* hawser_grant_handle(const hawser_grant* grant, size_t* size) {
  const ConstBytes bytes = grant != nullptr ? grant->handle().bytes() : ConstBytes();
  give(size, bytes.size());
  return bytes.data();
}

int hawser_grant_revoke(hawser_grant* grant, hawser_timeout timeout) {
  return guarded([&] { return status_of(grant->revoke(deadline_of(timeout))); }, grant);
}

void hawser_grant_free(hawser_grant* grant) { delete grant; }

int hawser_remote_parse(const void* handle, size_t size, hawser_remote** made) {
  return make(
      made,
      [&] {
        return RemoteHandle::parse({handle, size});
      },
      handle);
}

uint64_t hawser_remote_size(const hawser_remote* remote) { return remote != nullptr ? remote->size() : 0; }
unsigned hawser_remote_access(const hawser_remote* remote) {
  return remote != nullptr ? static_cast<unsigned>(remote->access()) : 0;
}
void hawser_remote_free(hawser_remote* remote) { delete remote; }

int hawser_get(hawser_connection* connection, const hawser_remote* from, uint64_t offset, void* to,
               size_t size, hawser_timeout timeout) {
  return guarded(
      [&] { return status_of(connection->get(*from, offset, Bytes(to, size), deadline_of(timeout))); },
      connection, from);
}

int hawser_put(hawser_connection* connection, const hawser_remote* to, uint64_t offset, const void* from,
               size_t size, hawser_timeout timeout) {
  return guarded(
      [&] { return status_of(connection->put(*to, offset, ConstBytes(from, size), deadline_of(timeout))); },
      connection, to);
}

int hawser_get_blocks(hawser_connection* connection, const hawser_block* blocks, size_t count,
                      hawser_timeout timeout) {
  return with_blocks(connection, {blocks, count},
                     [&](const auto&... what) { return connection->get(what..., deadline_of(timeout)); });
}

int hawser_put_blocks(hawser_connection* connection, const hawser_block* blocks, size_t count,
                      hawser_timeout timeout) {
  return with_blocks(connection, {blocks, count},
                     [&](const auto&... what) { return connection->put(what..., deadline_of(timeout)); });
}

int hawser_fetch_add(hawser_connection* connection, const hawser_remote* remote, uint64_t offset,
                     uint64_t addend, hawser_timeout timeout, uint64_t* old) {
  return guarded(
      [&] { return give_result(old, connection->fetch_add(*remote, offset, addend, deadline_of(timeout))); },
      connection, remote);
}

int hawser_compare_swap(hawser_connection* connection, const hawser_remote* remote, uint64_t offset,
                        uint64_t expected, uint64_t desired, hawser_timeout timeout, uint64_t* old) {
  return guarded(
      [&] {
        return give_result(
            old, connection->compare_swap(*remote, offset, expected, desired, deadline_of(timeout)));
      },
      connection, remote);
}

int hawser_start_get(hawser_connection* connection, const hawser_block* blocks, size_t count, uint64_t tag) {
  return with_blocks(connection, {blocks, count},
                     [&](const auto&... what) { return connection->start_get(what..., tag); });
}

int hawser_start_put(hawser_connection* connection, const hawser_block* blocks, size_t count, uint64_t tag) {
  return with_blocks(connection, {blocks, count},
                     [&](const auto&... what) { return connection->start_put(what..., tag); });
}

int hawser_start_fetch_add(hawser_connection* connection, const hawser_remote* remote, uint64_t offset,
                           uint64_t addend, uint64_t tag) {
  return guarded([&] { return status_of(connection->start_fetch_add(*remote, offset, addend, tag)); },
                 connection, remote);
}

int hawser_start_compare_swap(hawser_connection* connection, const hawser_remote* remote, uint64_t offset,
                              uint64_t expected, uint64_t desired, uint64_t tag) {
  return guarded(
      [&] { return status_of(connection->start_compare_swap(*remote, offset, expected, desired, tag)); },
      connection, remote);
}
}

}  // namespace hawser::c
