// Messages and streams.

#include "c/boundary.hpp"

namespace hawser::c {
namespace {

template <class Part>
std::span<const Part> list_of(std::vector<Part>& list, const iovec* parts, std::size_t count) {
  list.clear();
  for (const iovec& part : std::span(parts, count)) list.emplace_back(part.iov_base, part.iov_len);
  return list;
}

int give_piece(const Result<Piece>& piece, const void** bytes, std::size_t* size, std::uint64_t* remaining) {
  if (!piece) return fail(piece.error());
  give(bytes, piece->bytes.data());
  give(size, piece->bytes.size());
  give(remaining, piece->remaining);
  return 0;
}

// What follows the common case is kept apart, so that the common case needs few registers.

[[gnu::noinline]] int send_slowly(hawser_connection& connection, ConstBytes bytes, hawser_timeout timeout,
                                  int flags) {
  return status_of(connection.send({bytes}, deadline_of(timeout), more_of(flags)));
}

[[gnu::noinline]] int receive_slowly(hawser_connection& connection, std::ptrdiff_t taken, Bytes room,
                                     hawser_timeout timeout, std::size_t* size) {
  return give_result(size, connection.receive_after(taken, room, deadline_of(timeout)));
}

}  // namespace

// Functions with C linkage are the same in any namespace.
extern "C" {

[[gnu::flatten]] int hawser_send(hawser_connection* connection, const void* bytes, size_t size,
                                 hawser_timeout timeout, int flags) {
  return guarded(
      [&] {
        return connection->send_small({bytes, size}, more_of(flags))
                   ? 0
                   : send_slowly(*connection, {bytes, size}, timeout, flags);
      },
      connection);
}

int hawser_sendv(hawser_connection* connection, const iovec* parts, size_t count, hawser_timeout timeout,
                 int flags) {
  return guarded(
      [&] {
        return status_of(connection->send(list_of(connection->gathered, parts, count), deadline_of(timeout),
                                          more_of(flags)));
      },
      connection);
}

int hawser_send_with_header(hawser_connection* connection, const void* header, size_t header_size,
                            const void* bytes, size_t size, hawser_timeout timeout, int flags) {
  return guarded(
      [&] {
        return status_of(connection->send(Header({header, header_size}), ConstBytes(bytes, size),
                                          deadline_of(timeout), more_of(flags)));
      },
      connection);
}

int hawser_send_some(hawser_connection* connection, const void* header, size_t header_size,
                     const iovec* parts, size_t count, hawser_progress* progress, hawser_timeout timeout,
                     int flags) {
  const auto send = [&](Progress& so_far) {
    return status_of(connection->send_some(Header({header, header_size}),
                                           list_of(connection->gathered, parts, count), so_far,
                                           deadline_of(timeout), more_of(flags)));
  };
  return guarded([&] { return with_progress(*progress, send); }, connection, progress);
}

int hawser_suspend_send(hawser_connection* connection, const iovec* parts, size_t count) {
  return guarded([&] { return connection->suspend_send(list_of(connection->gathered, parts, count)), 0; },
                 connection);
}

int hawser_write(hawser_connection* connection, const void* bytes, size_t size, hawser_timeout timeout,
                 int flags) {
  return guarded(
      [&] {
        return status_of(connection->write(ConstBytes(bytes, size), deadline_of(timeout), more_of(flags)));
      },
      connection);
}

int hawser_writev(hawser_connection* connection, const iovec* parts, size_t count, hawser_timeout timeout,
                  int flags) {
  return guarded(
      [&] {
        return status_of(connection->write(list_of(connection->gathered, parts, count), deadline_of(timeout),
                                           more_of(flags)));
      },
      connection);
}

int hawser_write_some(hawser_connection* connection, const void* bytes, size_t size, hawser_timeout timeout,
                      size_t* written) {
  return guarded(
      [&] {
        return give_result(written, connection->write_some(ConstBytes(bytes, size), deadline_of(timeout)));
      },
      connection);
}

int hawser_writev_some(hawser_connection* connection, const iovec* parts, size_t count,
                       hawser_timeout timeout, size_t* written) {
  return guarded(
      [&] {
        return give_result(written, connection->write_some(list_of(connection->gathered, parts, count),
                                                           deadline_of(timeout)));
      },
      connection);
}

int hawser_reserve(hawser_connection* connection, size_t size, hawser_timeout timeout, void** room) {
  return guarded(
      [&] {
        const auto lent = connection->reserve(size, deadline_of(timeout));
        return lent ? (give(room, lent->data()), 0) : fail(lent.error());
      },
      connection, room);
}

int hawser_commit(hawser_connection* connection, size_t used, int flags) {
  return guarded([&] { return status_of(connection->commit(used, more_of(flags))); }, connection);
}

int hawser_flush(hawser_connection* connection, hawser_timeout timeout) {
  return guarded([&] { return status_of(connection->flush(deadline_of(timeout))); }, connection);
}

[[gnu::flatten]] int hawser_receive(hawser_connection* connection, void* room, size_t capacity,
                                    hawser_timeout timeout, size_t* size) {
  return guarded(
      [&] {
        const std::ptrdiff_t taken = connection->take_small({room, capacity});
        return taken >= 0 ? (give(size, taken), 0)
                          : receive_slowly(*connection, taken, {room, capacity}, timeout, size);
      },
      connection);
}

int hawser_receivev(hawser_connection* connection, const iovec* parts, size_t count, hawser_timeout timeout,
                    size_t* size) {
  return guarded(
      [&] {
        return give_result(
            size, connection->receive(list_of(connection->scattered, parts, count), deadline_of(timeout)));
      },
      connection);
}

int hawser_next(hawser_connection* connection, hawser_timeout timeout, uint64_t* size) {
  return guarded(
      [&] {
        const auto incoming = connection->next(deadline_of(timeout));
        return incoming ? (give(size, incoming->size), 0) : fail(incoming.error());
      },
      connection);
}

const void* hawser_header(const hawser_connection* connection, size_t* size) {
  const ConstBytes header = connection != nullptr ? connection->header() : ConstBytes();
  give(size, header.size());
  return header.data();
}

int hawser_receive_some(hawser_connection* connection, void* room, size_t capacity, hawser_timeout timeout,
                        size_t* size, uint64_t* remaining) {
  return guarded(
      [&] {
        return give_piece(connection->receive_some({room, capacity}, deadline_of(timeout)), nullptr, size,
                          remaining);
      },
      connection);
}

int hawser_receivev_some(hawser_connection* connection, const iovec* parts, size_t count,
                         hawser_progress* progress, hawser_timeout timeout, size_t* size) {
  const auto receive = [&](Progress& so_far) {
    return give_result(size, connection->receive_some(list_of(connection->scattered, parts, count), so_far,
                                                      deadline_of(timeout)));
  };
  return guarded([&] { return with_progress(*progress, receive); }, connection, progress);
}

int hawser_suspend_receive(hawser_connection* connection, const iovec* parts, size_t count) {
  return guarded([&] { return connection->suspend_receive(list_of(connection->scattered, parts, count)), 0; },
                 connection);
}

int hawser_discard(hawser_connection* connection, hawser_timeout timeout) {
  return guarded([&] { return status_of(connection->discard(deadline_of(timeout))); }, connection);
}

int hawser_read(hawser_connection* connection, void* room, size_t capacity, hawser_timeout timeout,
                size_t* size) {
  return guarded(
      [&] { return give_result(size, connection->read(Bytes(room, capacity), deadline_of(timeout))); },
      connection);
}

int hawser_readv(hawser_connection* connection, const iovec* parts, size_t count, hawser_timeout timeout,
                 size_t* size) {
  return guarded(
      [&] {
        return give_result(
            size, connection->read(list_of(connection->scattered, parts, count), deadline_of(timeout)));
      },
      connection);
}

int hawser_peek(hawser_connection* connection, hawser_timeout timeout, const void** bytes, size_t* size,
                uint64_t* remaining) {
  return guarded([&] { return give_piece(connection->peek(deadline_of(timeout)), bytes, size, remaining); },
                 connection, bytes);
}

int hawser_consume(hawser_connection* connection, size_t count) {
  return guarded([&] { return status_of(connection->consume(count)); }, connection);
}
}

}  // namespace hawser::c
