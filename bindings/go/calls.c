#include "calls.h"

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

go_outcome go_attempt(go_operation operation, uintptr_t handle, hawser_timeout timeout,
                      hawser_progress* progress, char* bytes, size_t size, char* header, size_t header_size,
                      uintptr_t memory) {
  hawser_connection* const connection = (hawser_connection*)handle;
  const hawser_buffer* const given = (hawser_buffer*)memory;
  struct iovec part = {bytes, size};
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
      status = hawser_receivev_some(connection, &part, 1, progress, timeout, &count);
      break;
    case GO_RECEIVE_BUFFER:
      status = hawser_receive_buffer_some(connection, given, progress, timeout, &count);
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
      status = hawser_send_some(connection, header, header_size, &part, 1, progress, timeout, 0);
      break;
    case GO_SEND_BUFFER:
      status = hawser_send_buffer_some(connection, header, header_size, given, progress, timeout);
      break;
    case GO_FLUSH:
      status = hawser_flush(connection, HAWSER_NO_WAIT);
      break;
    case GO_SUSPEND_SEND:
    case GO_SUSPEND_RECEIVE:
      if (given != NULL) part = (struct iovec){hawser_buffer_data(given), hawser_buffer_size(given)};
      status =
          (operation == GO_SUSPEND_SEND ? hawser_suspend_send : hawser_suspend_receive)(connection, &part, 1);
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
    case GO_CLOSE_IN_BACKGROUND:
      status = hawser_close_in_background(connection);
      break;
    case GO_ACCEPT:
      status = hawser_accept((hawser_listener*)handle, HAWSER_NO_WAIT, &arrival);
      break;
    case GO_FINISH:
      status = hawser_connecting_finish((hawser_connecting*)handle, HAWSER_NO_WAIT, &arrival);
      break;
  }
  if (status == HAWSER_WOULD_BLOCK && hawser_call_again()) status = GO_AGAIN;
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
