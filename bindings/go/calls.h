/* A goroutine may change threads between two calls into C, and hawser_error belongs to a thread. So each
 * function here makes a call and fetches its sentence in one go. */
#ifndef HAWSER_GO_CALLS_H
#define HAWSER_GO_CALLS_H

#include <hawser.h>
#include <stdlib.h>

typedef struct {
  int status;
  size_t size;
  void* made;
  char* sentence; /* Of a failure. The caller frees it. */
} go_outcome;

/* The status of a call that should be repeated without waiting for its descriptor. */
enum { GO_AGAIN = -1 };

typedef enum {
  GO_READ,
  GO_NEXT,
  GO_RECEIVE,
  GO_RECEIVE_BUFFER,
  GO_RECEIVE_POOLED,
  GO_DISCARD,
  GO_WRITE,
  GO_SEND,
  GO_SEND_BUFFER,
  GO_FLUSH,
  GO_SUSPEND_SEND,
  GO_SUSPEND_RECEIVE,
  GO_WITHDRAW,
  GO_HALF_CLOSE,
  GO_CLOSE,
  GO_CLOSE_IN_BACKGROUND,
  GO_ACCEPT,
  GO_FINISH
} go_operation;

/* One go at an operation, which never sleeps. HAWSER_WOULD_BLOCK means that its descriptor will have a new
 * edge. Handles come as integers and Go's memory as char*, since cgo would check each void* at run time. */
go_outcome go_attempt(go_operation operation, uintptr_t handle, hawser_timeout timeout,
                      hawser_progress* progress, char* bytes, size_t size, char* header, size_t header_size,
                      uintptr_t memory);

go_outcome go_header(const hawser_connection* connection);

/* Each gives a descriptor as the size. */
go_outcome go_connection_descriptor(hawser_connection* connection, hawser_direction direction);
go_outcome go_listener_descriptor(hawser_listener* listener);
go_outcome go_connecting_descriptor(hawser_connecting* connecting);

go_outcome go_options_create(void);
go_outcome go_options_set(hawser_options* options, const char* name, const char* value);
go_outcome go_options_set_domain(hawser_options* options, const hawser_domain* domain);
go_outcome go_domain_create(void);
go_outcome go_listen(const char* address, const hawser_options* options);
go_outcome go_start_connect(const char* address, const hawser_options* options);
go_outcome go_start_adopt(int socket, hawser_role role, const hawser_options* options);
go_outcome go_buffer_allocate(size_t size);
go_outcome go_buffer_slice(const hawser_buffer* buffer, size_t offset, size_t size);
go_outcome go_pool_create(size_t size, size_t count);
go_outcome go_pool_take(const hawser_pool* pool);
/* Passes each port to hawserGoVisitPort. */
go_outcome go_each_rdma_port(uintptr_t list);

#endif
