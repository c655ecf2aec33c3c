#include "calls.h"

#include <poll.h>
#include <string.h>

#include "_cgo_export.h"

static go_outcome outcome(int status, size_t size, void* made) {
  const bool failed = status != 0 && status != GO_AGAIN && status != HAWSER_WOULD_BLOCK;
  return (go_outcome){status, size, made, failed ? strdup(hawser_error()) : NULL};
}

/* Returns the outcome of a call that fills `made`. */
#define MAKE(type, call)     \
  type* made = NULL;         \
  const int status = (call); \
  return outcome(status, 0, made)

#define DESCRIBE(call)       \
  int descriptor = -1;       \
  const int status = (call); \
  return outcome(status, (size_t)descriptor, NULL)

/* A call that stops to give others a turn leaves its descriptor readable, and Go's poller reports only
 * changes. A poll that fails counts as readable, which costs one more attempt. */
static bool readable(int descriptor) {
  struct pollfd watched = {descriptor, POLLIN, 0};
  return poll(&watched, 1, 0) != 0;
}

go_outcome go_attempt(go_operation operation, uintptr_t handle, int descriptor, bool glance, bool polls,
                      char* bytes, size_t size, char* header, size_t header_size, uintptr_t memory) {
  hawser_connection* const connection = (hawser_connection*)handle;
  if (glance && operation <= GO_SEND_BUFFER &&
      !hawser_ready(connection, operation < GO_WRITE ? HAWSER_RECEIVE : HAWSER_SEND)) {
    return outcome(GO_AGAIN, 0, NULL);
  }
  const hawser_timeout timeout = polls ? HAWSER_BRIEFLY : HAWSER_NO_WAIT;
  int status = 0;
  size_t count = 0;
  uint64_t announced = 0;
  hawser_buffer* buffer = NULL;
  hawser_connection* arrival = NULL;
  switch (operation) {
    case GO_READ:
      status = hawser_read(connection, bytes, size, timeout, &count);
      break;
    case GO_NEXT:
      status = hawser_next(connection, timeout, &announced);
      count = announced;
      break;
    case GO_RECEIVE:
      status = hawser_receive(connection, bytes, size, timeout, &count);
      break;
    case GO_RECEIVE_BUFFER:
      status = hawser_receive_buffer(connection, (hawser_buffer*)memory, timeout, &count);
      break;
    case GO_RECEIVE_POOLED:
      status = hawser_receive_pooled(connection, (hawser_pool*)memory, timeout, &buffer);
      break;
    case GO_DISCARD:
      status = hawser_discard(connection, timeout);
      break;
    case GO_WRITE:
      status = hawser_write_some(connection, bytes, size, timeout, &count);
      break;
    case GO_SEND:
      status = header_size == 0
                   ? hawser_send(connection, bytes, size, timeout, 0)
                   : hawser_send_with_header(connection, header, header_size, bytes, size, timeout, 0);
      break;
    case GO_SEND_BUFFER:
      status = hawser_send_buffer(connection, header, header_size, (hawser_buffer*)memory, timeout);
      break;
    case GO_FLUSH:
      status = hawser_flush(connection, HAWSER_NO_WAIT);
      break;
    case GO_WITHDRAW:
      status = hawser_withdraw(connection);
      break;
    case GO_HALF_CLOSE:
      status = hawser_half_close(connection);
      break;
    case GO_CLOSE:
      status = hawser_close_within(connection, HAWSER_NO_WAIT);
      break;
    case GO_ACCEPT:
      status = hawser_accept((hawser_listener*)handle, HAWSER_NO_WAIT, &arrival);
      break;
    case GO_FINISH:
      status = hawser_connecting_finish((hawser_connecting*)handle, HAWSER_NO_WAIT, &arrival);
      break;
  }
  if (status == HAWSER_WOULD_BLOCK && readable(descriptor)) status = GO_AGAIN;
  return outcome(status, count, buffer != NULL ? (void*)buffer : (void*)arrival);
}

go_outcome go_header(const hawser_connection* connection) {
  size_t size = 0;
  const void* header = hawser_header(connection, &size);
  return outcome(0, size, (void*)header);
}

go_outcome go_connection_descriptor(hawser_connection* connection, hawser_direction direction) {
  DESCRIBE(hawser_descriptor(connection, direction, &descriptor));
}

go_outcome go_listener_descriptor(hawser_listener* listener) {
  DESCRIBE(hawser_listener_descriptor(listener, &descriptor));
}

go_outcome go_connecting_descriptor(hawser_connecting* connecting) {
  DESCRIBE(hawser_connecting_descriptor(connecting, &descriptor));
}

go_outcome go_options_create(void) { MAKE(hawser_options, hawser_options_create(&made)); }

go_outcome go_options_set(hawser_options* options, const char* name, const char* value) {
  return outcome(hawser_options_set(options, name, value), 0, NULL);
}

go_outcome go_options_set_domain(hawser_options* options, const hawser_domain* domain) {
  return outcome(hawser_options_set_domain(options, domain), 0, NULL);
}

go_outcome go_domain_create(void) { MAKE(hawser_domain, hawser_domain_create(&made)); }

go_outcome go_listen(const char* address, const hawser_options* options) {
  MAKE(hawser_listener, hawser_listen(address, options, &made));
}

go_outcome go_start_connect(const char* address, const hawser_options* options) {
  MAKE(hawser_connecting, hawser_start_connect(address, options, &made));
}

go_outcome go_start_adopt(int socket, hawser_role role, const hawser_options* options) {
  MAKE(hawser_connecting, hawser_start_adopt(socket, role, options, &made));
}

go_outcome go_buffer_allocate(size_t size) { MAKE(hawser_buffer, hawser_buffer_allocate(size, 0, &made)); }

go_outcome go_buffer_slice(const hawser_buffer* buffer, size_t offset, size_t size) {
  MAKE(hawser_buffer, hawser_buffer_slice(buffer, offset, size, &made));
}

go_outcome go_pool_create(size_t size, size_t count) {
  MAKE(hawser_pool, hawser_pool_create(size, count, 0, &made));
}

go_outcome go_pool_take(const hawser_pool* pool) {
  MAKE(hawser_buffer, hawser_pool_take(pool, HAWSER_NO_WAIT, &made));
}

static void visit_port(const hawser_port* port, void* list) {
  hawserGoVisitPort((hawser_port*)port, (uintptr_t)list);
}

go_outcome go_each_rdma_port(uintptr_t list) {
  return outcome(hawser_each_rdma_port(visit_port, (void*)list), 0, NULL);
}
