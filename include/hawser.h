/* Hawser for C99 and for other languages. Each function does what the C++ method of the same name does, and
 * the headers in hawser/ give the details.
 *
 * A function that returns `int` returns 0, or an errno value whose sentence `hawser_error` then gives.
 * Results go through pointers, which are written only on success; those to numbers may be null. What a
 * function makes, you free. Freeing null does nothing. */
#ifndef HAWSER_H
#define HAWSER_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */

typedef struct hawser_options hawser_options;
typedef struct hawser_domain hawser_domain;
typedef struct hawser_listener hawser_listener;
typedef struct hawser_connecting hawser_connecting;
typedef struct hawser_connection hawser_connection;
typedef struct hawser_poller hawser_poller;
typedef struct hawser_interrupter hawser_interrupter;
typedef struct hawser_buffer hawser_buffer;
typedef struct hawser_pool hawser_pool;
typedef struct hawser_grant hawser_grant;
typedef struct hawser_remote hawser_remote;

/* ---- Errors. A failure of the system keeps its own errno, named here or not. */

enum {
  HAWSER_WOULD_BLOCK = EAGAIN,
  HAWSER_TIMED_OUT = ETIMEDOUT,
  HAWSER_INTERRUPTED = EINTR,
  HAWSER_END_OF_STREAM = ENODATA,
  HAWSER_CONNECTION_RESET = ECONNRESET,
  HAWSER_CONNECTION_REFUSED = ECONNREFUSED,
  HAWSER_ABORTED = ECONNABORTED,
  HAWSER_BROKEN_PIPE = EPIPE,
  HAWSER_CLOSED = EBADF,
  HAWSER_MESSAGE_TOO_LARGE = EMSGSIZE,
  HAWSER_BUFFER_TOO_SMALL = EOVERFLOW,
  HAWSER_INVALID_ARGUMENT = EINVAL,
  HAWSER_HOST_NOT_FOUND = ENXIO,
  HAWSER_ADDRESS_IN_USE = EADDRINUSE,
  HAWSER_NO_TRANSPORT = ENETUNREACH,
  HAWSER_NO_DEVICE = ENODEV,
  HAWSER_OUT_OF_MEMORY = ENOMEM,
  HAWSER_NOT_SUPPORTED = EOPNOTSUPP,
  HAWSER_OUT_OF_RANGE = ERANGE,
  HAWSER_ACCESS_DENIED = EACCES,
  HAWSER_WITHDRAWN = ECANCELED,
  HAWSER_TOO_LATE = EINPROGRESS,
  HAWSER_EXHAUSTED = ENOBUFS,
  HAWSER_PROTOCOL = EPROTO,
  HAWSER_VERSION_MISMATCH = EPROTONOSUPPORT
};

/* The sentence of this thread's last failure. It lasts until the next one. */
const char* hawser_error(void);
/* Whether that failure was a HAWSER_WOULD_BLOCK after which to call again, and not to sleep. */
bool hawser_call_again(void);
const char* hawser_version(void);
/* `handler` gets a line for each decision, from any thread, and must not call into Hawser. Null removes it.
 */
int hawser_set_log_handler(void (*handler)(const char* line, void* context), void* context);

/* ---- How long a call may wait, in nanoseconds. */

typedef int64_t hawser_timeout;
#define HAWSER_NO_WAIT ((hawser_timeout)0) /* Answers HAWSER_WOULD_BLOCK instead. */
#define HAWSER_FOREVER INT64_MAX
#define HAWSER_BRIEFLY INT64_MIN        /* Polls for a moment, and then is as HAWSER_NO_WAIT. */
#define HAWSER_ONE_TURN (INT64_MIN + 1) /* One step of a wait, for an event loop. See hawser_call_again. */
#define HAWSER_MILLISECONDS(count) ((hawser_timeout)(count)*1000000)
#define HAWSER_SECONDS(count) ((hawser_timeout)(count)*1000000000)
/* Any other negative time has passed already, and gives HAWSER_TIMED_OUT where the call would wait. */

/* Ends the waits of the thread that made it, which then answer HAWSER_INTERRUPTED. */
int hawser_interrupter_for_this_thread(hawser_interrupter** made);
/* From any thread, or a signal handler. */
void hawser_interrupt(const hawser_interrupter* interrupter);
void hawser_interrupter_clear(const hawser_interrupter* interrupter);
void hawser_interrupter_free(hawser_interrupter* interrupter);

/* ---- Options. Wherever they are taken, null means the defaults. */

int hawser_options_create(hawser_options** made);
/* As in hawser_options_set(options, "window", "1 MiB"). */
int hawser_options_set(hawser_options* options, const char* name, const char* value);
int hawser_options_set_domain(hawser_options* options, const hawser_domain* domain);
void hawser_options_free(hawser_options* options);
int hawser_domain_create(hawser_domain** made);
void hawser_domain_free(hawser_domain* domain);

/* ---- Connecting. */

typedef enum { HAWSER_CLIENT, HAWSER_SERVER } hawser_role;

int hawser_listen(const char* address, const hawser_options* options, hawser_listener** made);
int hawser_accept(hawser_listener* listener, hawser_timeout timeout, hawser_connection** made);
const char* hawser_listener_address(const hawser_listener* listener);
int hawser_listener_descriptor(hawser_listener* listener, int* descriptor);
/* From any thread. It wakes those in `hawser_accept`, which must have returned before the listener is freed.
 */
void hawser_listener_close(hawser_listener* listener);
void hawser_listener_free(hawser_listener* listener);

int hawser_connect(const char* address, const hawser_options* options, hawser_timeout timeout,
                   hawser_connection** made);
/* The socket belongs to Hawser from here on, even on failure. */
int hawser_adopt(int socket, hawser_role role, const hawser_options* options, hawser_timeout timeout,
                 hawser_connection** made);
int hawser_start_connect(const char* address, const hawser_options* options, hawser_connecting** made);
int hawser_start_adopt(int socket, hawser_role role, const hawser_options* options, hawser_connecting** made);
int hawser_connecting_finish(hawser_connecting* connecting, hawser_timeout timeout, hawser_connection** made);
bool hawser_connecting_pending(const hawser_connecting* connecting);
int hawser_connecting_descriptor(hawser_connecting* connecting, int* descriptor);
void hawser_connecting_free(hawser_connecting* connecting);

/* ---- Closing. */

/* Waits for up to the option `linger`. */
int hawser_close(hawser_connection* connection);
int hawser_close_within(hawser_connection* connection, hawser_timeout timeout);
int hawser_close_together(hawser_connection* connection, hawser_timeout timeout);
/* Never waits. HAWSER_WOULD_BLOCK says that the library carries on. */
int hawser_close_in_background(hawser_connection* connection);
int hawser_half_close(hawser_connection* connection);
/* From any thread. */
void hawser_abort(hawser_connection* connection);
/* Closes first, if that has not been done. */
void hawser_connection_free(hawser_connection* connection);

/* ---- Sending. `flags` is 0 or HAWSER_MORE. After HAWSER_TIMED_OUT or HAWSER_WOULD_BLOCK a large send, write
 * or receive may be half done: repeat it with the same, unchanged memory. */

enum { HAWSER_MORE = 1 };
enum { HAWSER_MAX_HEADER = 256 };

/* How far one message has come. Begin with zeros. Unlike other results, it is also written on failure. */
typedef struct {
  uint64_t bytes;
  uint64_t needed;
  bool begun;
  uint64_t serial;
} hawser_progress;

int hawser_send(hawser_connection* connection, const void* bytes, size_t size, hawser_timeout timeout,
                int flags);
int hawser_sendv(hawser_connection* connection, const struct iovec* parts, size_t count,
                 hawser_timeout timeout, int flags);
int hawser_send_with_header(hawser_connection* connection, const void* header, size_t header_size,
                            const void* bytes, size_t size, hawser_timeout timeout, int flags);
int hawser_send_some(hawser_connection* connection, const void* header, size_t header_size,
                     const struct iovec* parts, size_t count, hawser_progress* progress,
                     hawser_timeout timeout, int flags);
int hawser_suspend_send(hawser_connection* connection, const struct iovec* parts, size_t count);
int hawser_write(hawser_connection* connection, const void* bytes, size_t size, hawser_timeout timeout,
                 int flags);
int hawser_writev(hawser_connection* connection, const struct iovec* parts, size_t count,
                  hawser_timeout timeout, int flags);
int hawser_write_some(hawser_connection* connection, const void* bytes, size_t size, hawser_timeout timeout,
                      size_t* written);
int hawser_writev_some(hawser_connection* connection, const struct iovec* parts, size_t count,
                       hawser_timeout timeout, size_t* written);
int hawser_reserve(hawser_connection* connection, size_t size, hawser_timeout timeout, void** room);
int hawser_commit(hawser_connection* connection, size_t used, int flags);
int hawser_flush(hawser_connection* connection, hawser_timeout timeout);

/* ---- Receiving. */

int hawser_receive(hawser_connection* connection, void* room, size_t capacity, hawser_timeout timeout,
                   size_t* size);
int hawser_receivev(hawser_connection* connection, const struct iovec* parts, size_t count,
                    hawser_timeout timeout, size_t* size);
/* Waits for a message and gives its size without taking it. */
int hawser_next(hawser_connection* connection, hawser_timeout timeout, uint64_t* size);
/* The header of the message that was last looked at or taken. */
const void* hawser_header(const hawser_connection* connection, size_t* size);
int hawser_receive_some(hawser_connection* connection, void* room, size_t capacity, hawser_timeout timeout,
                        size_t* size, uint64_t* remaining);
/* The form of `receive_some` that takes a whole message over several calls. */
int hawser_receivev_some(hawser_connection* connection, const struct iovec* parts, size_t count,
                         hawser_progress* progress, hawser_timeout timeout, size_t* size);
int hawser_suspend_receive(hawser_connection* connection, const struct iovec* parts, size_t count);
int hawser_discard(hawser_connection* connection, hawser_timeout timeout);
/* These two give a size of 0 at the end. */
int hawser_read(hawser_connection* connection, void* room, size_t capacity, hawser_timeout timeout,
                size_t* size);
int hawser_readv(hawser_connection* connection, const struct iovec* parts, size_t count,
                 hawser_timeout timeout, size_t* size);
int hawser_peek(hawser_connection* connection, hawser_timeout timeout, const void** bytes, size_t* size,
                uint64_t* remaining);
int hawser_consume(hawser_connection* connection, size_t count);

/* ---- Buffers. A hawser_buffer is one reference to shared memory, and may be freed while a transfer uses it.
 */

enum { HAWSER_HUGE_PAGES = 1, HAWSER_READ_ONLY = 2, HAWSER_BUSY = 4 };

/* `flags` is 0 or HAWSER_HUGE_PAGES. */
int hawser_buffer_allocate(size_t size, int flags, hawser_buffer** made);
/* `flags` is 0 or HAWSER_READ_ONLY. Unless null, `release` is called once, even on failure, when Hawser has
 * done with the memory. It may run on any thread and must not call into Hawser. */
int hawser_buffer_wrap(void* memory, size_t size, int flags, void (*release)(void* context), void* context,
                       hawser_buffer** made);
int hawser_buffer_slice(const hawser_buffer* buffer, size_t offset, size_t size, hawser_buffer** made);
void* hawser_buffer_data(const hawser_buffer* buffer);
size_t hawser_buffer_size(const hawser_buffer* buffer);
/* Any of HAWSER_HUGE_PAGES, HAWSER_READ_ONLY and HAWSER_BUSY. */
unsigned hawser_buffer_flags(const hawser_buffer* buffer);
void hawser_buffer_free(hawser_buffer* buffer);

int hawser_pool_create(size_t buffer_size, size_t count, int flags, hawser_pool** made);
int hawser_pool_over(const hawser_buffer* memory, size_t buffer_size, hawser_pool** made);
/* Freeing the buffer returns it. */
int hawser_pool_take(const hawser_pool* pool, hawser_timeout timeout, hawser_buffer** made);
int hawser_pool_memory(const hawser_pool* pool, hawser_buffer** made);
size_t hawser_pool_buffer_size(const hawser_pool* pool);
size_t hawser_pool_available(const hawser_pool* pool);
void hawser_pool_free(hawser_pool* pool);

/* ---- Bulk messages. */

int hawser_pin(hawser_connection* connection, const hawser_buffer* buffer);
int hawser_send_buffer(hawser_connection* connection, const void* header, size_t header_size,
                       const hawser_buffer* message, hawser_timeout timeout);
int hawser_send_buffer_some(hawser_connection* connection, const void* header, size_t header_size,
                            const hawser_buffer* message, hawser_progress* progress, hawser_timeout timeout);
int hawser_start_send(hawser_connection* connection, const void* header, size_t header_size,
                      const hawser_buffer* message, uint64_t tag, hawser_timeout timeout);
int hawser_withdraw(hawser_connection* connection);
int hawser_withdraw_started(hawser_connection* connection, uint64_t tag);
int hawser_receive_buffer(hawser_connection* connection, const hawser_buffer* room, hawser_timeout timeout,
                          size_t* size);
int hawser_receive_buffer_some(hawser_connection* connection, const hawser_buffer* room,
                               hawser_progress* progress, hawser_timeout timeout, size_t* size);
int hawser_receive_pooled(hawser_connection* connection, const hawser_pool* pool, hawser_timeout timeout,
                          hawser_buffer** made);
int hawser_start_receive(hawser_connection* connection, const hawser_buffer* room, uint64_t tag,
                         hawser_timeout timeout, uint64_t* size);

typedef struct {
  uint64_t tag;
  uint64_t value;      /* The bytes moved, or what an atomic operation found. */
  int error;           /* 0 on success. */
  const char* message; /* Of the error, until the next call of hawser_completions on the connection. */
} hawser_completion;

int hawser_completions(hawser_connection* connection, hawser_completion* room, size_t capacity,
                       hawser_timeout timeout, size_t* count);

/* ---- Remote memory. */

enum {
  HAWSER_ACCESS_READ = 1,
  HAWSER_ACCESS_WRITE = 2,
  HAWSER_ACCESS_ATOMIC = 4,
  HAWSER_ACCESS_DEVICE_ATOMIC = 12
};
enum { HAWSER_MAX_HANDLE = 128 };

int hawser_expose(hawser_connection* connection, const hawser_buffer* range, unsigned access,
                  hawser_grant** made);
/* The bytes to send to the peer, who passes them to hawser_remote_parse. */
const void* hawser_grant_handle(const hawser_grant* grant, size_t* size);
int hawser_grant_revoke(hawser_grant* grant, hawser_timeout timeout);
/* Revokes first, if that has not been done. */
void hawser_grant_free(hawser_grant* grant);

int hawser_remote_parse(const void* handle, size_t size, hawser_remote** made);
uint64_t hawser_remote_size(const hawser_remote* remote);
unsigned hawser_remote_access(const hawser_remote* remote);
void hawser_remote_free(hawser_remote* remote);

typedef struct {
  const hawser_remote* remote;
  uint64_t offset;
  const hawser_buffer* local;
  size_t local_offset;
  size_t size;
} hawser_block;

int hawser_get(hawser_connection* connection, const hawser_remote* from, uint64_t offset, void* to,
               size_t size, hawser_timeout timeout);
int hawser_put(hawser_connection* connection, const hawser_remote* to, uint64_t offset, const void* from,
               size_t size, hawser_timeout timeout);
int hawser_get_blocks(hawser_connection* connection, const hawser_block* blocks, size_t count,
                      hawser_timeout timeout);
int hawser_put_blocks(hawser_connection* connection, const hawser_block* blocks, size_t count,
                      hawser_timeout timeout);
int hawser_fetch_add(hawser_connection* connection, const hawser_remote* remote, uint64_t offset,
                     uint64_t addend, hawser_timeout timeout, uint64_t* old);
int hawser_compare_swap(hawser_connection* connection, const hawser_remote* remote, uint64_t offset,
                        uint64_t expected, uint64_t desired, hawser_timeout timeout, uint64_t* old);
int hawser_start_get(hawser_connection* connection, const hawser_block* blocks, size_t count, uint64_t tag);
int hawser_start_put(hawser_connection* connection, const hawser_block* blocks, size_t count, uint64_t tag);
int hawser_start_fetch_add(hawser_connection* connection, const hawser_remote* remote, uint64_t offset,
                           uint64_t addend, uint64_t tag);
int hawser_start_compare_swap(hawser_connection* connection, const hawser_remote* remote, uint64_t offset,
                              uint64_t expected, uint64_t desired, uint64_t tag);

/* ---- Event loops. */

typedef enum { HAWSER_RECEIVE, HAWSER_SEND, HAWSER_COMPLETION } hawser_direction;

typedef struct {
  uint64_t tag;
  hawser_direction direction;
} hawser_event;

bool hawser_ready(hawser_connection* connection, hawser_direction direction);
/* The connection owns it. Watch it for reading, whatever the direction. */
int hawser_descriptor(hawser_connection* connection, hawser_direction direction, int* descriptor);

/* Of the options it takes `spin`. */
int hawser_poller_create(const hawser_options* options, hawser_poller** made);
int hawser_poller_add(hawser_poller* poller, hawser_connection* connection, hawser_direction direction,
                      uint64_t tag);
int hawser_poller_add_listener(hawser_poller* poller, hawser_listener* listener, uint64_t tag);
int hawser_poller_add_connecting(hawser_poller* poller, hawser_connecting* connecting, uint64_t tag);
int hawser_poller_remove(hawser_poller* poller, hawser_connection* connection, hawser_direction direction);
int hawser_poller_remove_listener(hawser_poller* poller, hawser_listener* listener);
int hawser_poller_remove_connecting(hawser_poller* poller, hawser_connecting* connecting);
int hawser_poller_wait(hawser_poller* poller, hawser_event* room, size_t capacity, hawser_timeout timeout,
                       size_t* count);
void hawser_poller_wake(hawser_poller* poller);
int hawser_poller_descriptor(hawser_poller* poller, int* descriptor);
void hawser_poller_free(hawser_poller* poller);

/* ---- Reports. Later releases may add members at the end of these structures. */

typedef struct {
  const char* transport;   /* "shm", "rdma" or "tcp". */
  const char* description; /* With the reasons why nothing faster is used. */
  const char* local_address;
  const char* peer_address;
  const char* device; /* This and the next two are empty unless it is RDMA. */
  const char* fabric;
  unsigned device_port;
  uint64_t bits_per_second;
  size_t send_window;
  size_t receive_window;
  size_t max_in_place;
  uint64_t peer_max_message;
  hawser_timeout spin;
} hawser_path;

typedef struct {
  uint64_t bytes_sent;
  uint64_t bytes_received;
  uint64_t messages_sent;
  uint64_t messages_received;
  uint64_t stalls;
  uint64_t sleeps;
  uint64_t work_requests;
  uint64_t bytes_sent_without_copy;
  uint64_t remote_operations;
  uint64_t remote_bytes;
  uint64_t bytes_relayed;
  uint64_t pin_failures;
  uint64_t connections;
  uint64_t fallbacks;
  uint64_t errors;
} hawser_statistics;

typedef struct {
  const char* device;
  unsigned number;
  const char* fabric; /* "InfiniBand", "RoCE" or "iWARP". */
  bool active;
  uint64_t bits_per_second;
  const char* const* interfaces; /* Each of these two lists ends with null. */
  const char* const* addresses;
} hawser_port;

/* It lasts as long as the connection. */
const hawser_path* hawser_connection_path(const hawser_connection* connection);
/* `size` is sizeof *statistics. From any thread. */
int hawser_connection_statistics(const hawser_connection* connection, hawser_statistics* statistics,
                                 size_t size);
int hawser_check(hawser_connection* connection, hawser_timeout timeout, int64_t* nanoseconds);
/* These two work from any thread. */
int hawser_set_keepalive(hawser_connection* connection, int64_t nanoseconds);
uint64_t hawser_signs_of_life(const hawser_connection* connection);

/* These two pass `visit` what lasts only until it returns. */
int hawser_each_device_statistics(void (*visit)(const char* device, uint64_t open_connections,
                                                const hawser_statistics* totals, void* context),
                                  void* context);
int hawser_each_rdma_port(void (*visit)(const hawser_port* port, void* context), void* context);

/* NOLINTEND(modernize-*,readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
