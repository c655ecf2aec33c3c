// Buffers, pools and bulk messages.

#include "c/boundary.hpp"

namespace hawser::c {
namespace {

Pages pages_of(int flags) { return (flags & HAWSER_HUGE_PAGES) != 0 ? Pages::huge : Pages::ordinary; }

}  // namespace

extern "C" {

int hawser_buffer_allocate(size_t size, int flags, hawser_buffer** made) {
  return make(made, [&] { return Buffer::allocate(size, pages_of(flags)); });
}

int hawser_buffer_wrap(void* memory, size_t size, int flags, void (*release)(void*), void* context,
                       hawser_buffer** made) {
  return guarded([&] {
    const auto owner = release != nullptr ? std::shared_ptr<void>(context, release) : nullptr;
    const Bytes bytes(memory, size);
    return make(made, [&] {
      return (flags & HAWSER_READ_ONLY) != 0 ? Buffer::wrap_read_only(bytes, owner)
                                             : Buffer::wrap(bytes, owner);
    });
  });
}

int hawser_buffer_slice(const hawser_buffer* buffer, size_t offset, size_t size, hawser_buffer** made) {
  return make(
      made, [&] { return buffer->slice(offset, size); }, buffer);
}

void* hawser_buffer_data(const hawser_buffer* buffer) { return buffer != nullptr ? buffer->data() : nullptr; }
size_t hawser_buffer_size(const hawser_buffer* buffer) { return buffer != nullptr ? buffer->size() : 0; }

unsigned hawser_buffer_flags(const hawser_buffer* buffer) {
  if (buffer == nullptr) return 0;
  return (buffer->huge_pages() ? HAWSER_HUGE_PAGES : 0) | (buffer->writable() ? 0 : HAWSER_READ_ONLY) |
         (buffer->busy() ? HAWSER_BUSY : 0);
}

void hawser_buffer_free(hawser_buffer* buffer) { delete buffer; }

int hawser_pool_create(size_t buffer_size, size_t count, int flags, hawser_pool** made) {
  return make(made, [&] { return BufferPool::create(buffer_size, count, pages_of(flags)); });
}

int hawser_pool_over(const hawser_buffer* memory, size_t buffer_size, hawser_pool** made) {
  return make(
      made, [&] { return BufferPool::over(*memory, buffer_size); }, memory);
}

int hawser_pool_take(const hawser_pool* pool, hawser_timeout timeout, hawser_buffer** made) {
  return make(
      made, [&] { return pool->take(deadline_of(timeout)); }, pool);
}

int hawser_pool_memory(const hawser_pool* pool, hawser_buffer** made) {
  return make(
      made, [&] { return Result<Buffer>(pool->memory()); }, pool);
}

size_t hawser_pool_buffer_size(const hawser_pool* pool) { return pool != nullptr ? pool->buffer_size() : 0; }
size_t hawser_pool_available(const hawser_pool* pool) { return pool != nullptr ? pool->available() : 0; }
void hawser_pool_free(hawser_pool* pool) { delete pool; }

int hawser_pin(hawser_connection* connection, const hawser_buffer* buffer) {
  return guarded([&] { return status_of(connection->pin(*buffer)); }, connection, buffer);
}

int hawser_send_buffer(hawser_connection* connection, const void* header, size_t header_size,
                       const hawser_buffer* message, hawser_timeout timeout) {
  return guarded(
      [&] {
        return status_of(connection->send(Header({header, header_size}), *message, deadline_of(timeout)));
      },
      connection, message);
}

int hawser_send_buffer_some(hawser_connection* connection, const void* header, size_t header_size,
                            const hawser_buffer* message, hawser_progress* progress, hawser_timeout timeout) {
  const auto send = [&](Progress& so_far) {
    return status_of(
        connection->send_some(Header({header, header_size}), *message, so_far, deadline_of(timeout)));
  };
  return guarded([&] { return with_progress(*progress, send); }, connection, message, progress);
}

int hawser_start_send(hawser_connection* connection, const void* header, size_t header_size,
                      const hawser_buffer* message, uint64_t tag, hawser_timeout timeout) {
  return guarded(
      [&] {
        return status_of(
            connection->start_send(Header({header, header_size}), *message, tag, deadline_of(timeout)));
      },
      connection, message);
}

int hawser_withdraw(hawser_connection* connection) {
  return guarded([&] { return status_of(connection->withdraw()); }, connection);
}

int hawser_withdraw_started(hawser_connection* connection, uint64_t tag) {
  return guarded([&] { return status_of(connection->withdraw(tag)); }, connection);
}

int hawser_receive_buffer(hawser_connection* connection, const hawser_buffer* room, hawser_timeout timeout,
                          size_t* size) {
  return guarded([&] { return give_result(size, connection->receive(*room, deadline_of(timeout))); },
                 connection, room);
}

int hawser_receive_buffer_some(hawser_connection* connection, const hawser_buffer* room,
                               hawser_progress* progress, hawser_timeout timeout, size_t* size) {
  const auto receive = [&](Progress& so_far) {
    return give_result(size, connection->receive_some(*room, so_far, deadline_of(timeout)));
  };
  return guarded([&] { return with_progress(*progress, receive); }, connection, room, progress);
}

int hawser_receive_pooled(hawser_connection* connection, const hawser_pool* pool, hawser_timeout timeout,
                          hawser_buffer** made) {
  return make(
      made, [&] { return connection->receive(*pool, deadline_of(timeout)); }, connection, pool);
}

int hawser_start_receive(hawser_connection* connection, const hawser_buffer* room, uint64_t tag,
                         hawser_timeout timeout, uint64_t* size) {
  return guarded(
      [&] {
        const auto incoming = connection->start_receive(*room, tag, deadline_of(timeout));
        return incoming ? (give(size, incoming->size), 0) : fail(incoming.error());
      },
      connection, room);
}

int hawser_completions(hawser_connection* connection, hawser_completion* room, size_t capacity,
                       hawser_timeout timeout, size_t* count) {
  return guarded(
      [&] {
        connection->completed.resize(std::min(capacity, max_outstanding));
        const auto taken = connection->completions(connection->completed, deadline_of(timeout));
        if (!taken) return fail(taken.error());
        std::ranges::transform(*taken, room, [](const Completion& each) -> hawser_completion {
          if (each.result) return {each.tag, *each.result, 0, ""};
          return {each.tag, 0, static_cast<int>(each.result.error().errc()),
                  each.result.error().message().c_str()};
        });
        *count = taken->size();
        return 0;
      },
      connection, room, count);
}
}

}  // namespace hawser::c
