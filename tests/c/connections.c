#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

static bool turns_readable(int descriptor) {
  struct pollfd watched = {descriptor, POLLIN, 0};
  return poll(&watched, 1, 30000) == 1;
}

static void mistakes_are_named(void) {
  hawser_options* options = test_options();
  hawser_connection* connection = NULL;
  hawser_buffer* buffer = NULL;
  FAILS(hawser_options_set(options, "windows", "1"), HAWSER_INVALID_ARGUMENT, "there are transports, window");
  FAILS(hawser_options_set(options, "window", "1"), HAWSER_INVALID_ARGUMENT, "4 KiB");
  FAILS(hawser_options_set(options, "keepalive", "soon"), HAWSER_INVALID_ARGUMENT, "keepalive");
  FAILS(hawser_connect("no port", options, PATIENCE, &connection), HAWSER_INVALID_ARGUMENT, "no port");
  FAILS(hawser_connect(NULL, options, PATIENCE, &connection), HAWSER_INVALID_ARGUMENT, "null");
  FAILS(hawser_send(NULL, "", 0, PATIENCE, 0), HAWSER_INVALID_ARGUMENT, "null");
  CHECK(hawser_buffer_allocate(SIZE_MAX / 2, 0, &buffer) != 0 && connection == NULL && buffer == NULL);
  hawser_connection_free(NULL);
  hawser_options_free(options);
}

static void an_event_loop_moves_a_message_in_turns(void) {
  static char out[300000];
  static char in[sizeof out];
  const Ends ends = connect_ends();
  const struct iovec message = {memset(out, 'm', sizeof out), sizeof out};
  const struct iovec room = {in, sizeof in};
  hawser_progress sent = {0, 0, false};
  hawser_progress received = sent;
  hawser_interrupter* interrupter = NULL;
  size_t size = 0;
  int sending = 0;
  int receiving = 0;

  CHECK(hawser_receive(ends.server, in, 1, HAWSER_NO_WAIT, NULL) == HAWSER_WOULD_BLOCK &&
        !hawser_call_again());
  sending = hawser_send_some(ends.client, NULL, 0, &message, 1, &sent, HAWSER_ONE_TURN, 0);
  CHECK(sending == HAWSER_WOULD_BLOCK && hawser_call_again() && sent.begun && sent.bytes > 0);
  CHECK(hawser_receivev_some(ends.server, NULL, 0, &received, PATIENCE, NULL) == HAWSER_BUFFER_TOO_SMALL);
  CHECK(received.needed == sizeof out);
  do {
    receiving = hawser_receivev_some(ends.server, &room, 1, &received, HAWSER_ONE_TURN, &size);
    MUST(hawser_suspend_receive(ends.server, &room, 1));
    MUST(hawser_suspend_send(ends.client, &message, 1));
    sent.begun = received.begun = false;
    if (sending != 0)
      sending = hawser_send_some(ends.client, NULL, 0, &message, 1, &sent, HAWSER_ONE_TURN, 0);
  } while (receiving == HAWSER_WOULD_BLOCK);
  CHECK(sending == 0 && receiving == 0 && size == sizeof out && memcmp(in, out, size) == 0);

  MUST(hawser_interrupter_for_this_thread(&interrupter));
  hawser_interrupt(interrupter);
  CHECK(hawser_next(ends.server, PATIENCE, NULL) == HAWSER_INTERRUPTED);
  hawser_interrupt(interrupter);
  hawser_interrupter_clear(interrupter);
  CHECK(hawser_next(ends.server, HAWSER_MILLISECONDS(1), NULL) == HAWSER_TIMED_OUT);
  hawser_interrupter_free(interrupter);

  MUST(hawser_set_keepalive(ends.client, HAWSER_SECONDS(60)));
  FAILS(hawser_set_keepalive(ends.client, 1), HAWSER_INVALID_ARGUMENT, "keepalive");
  CHECK((hawser_signs_of_life(ends.client) == 0) ==
        (strcmp(hawser_connection_path(ends.client)->transport, "shm") == 0));
  sending = hawser_close_in_background(ends.client);
  CHECK(sending == 0 || sending == HAWSER_WOULD_BLOCK);
  CHECK(hawser_next(ends.server, PATIENCE, NULL) == HAWSER_END_OF_STREAM);
  free_ends(ends);
}

static void an_event_loop_moves_a_buffer_in_turns(void) {
  const Ends ends = connect_ends();
  hawser_buffer* out = NULL;
  hawser_buffer* in = NULL;
  hawser_progress sent = {0, 0, false};
  hawser_progress received = sent;
  size_t size = 0;
  MUST(hawser_buffer_allocate(300000, 0, &out));
  MUST(hawser_buffer_allocate(300000, 0, &in));
  memset(hawser_buffer_data(out), 'b', 300000);
  CHECK(hawser_send_buffer_some(ends.client, "key", 3, out, &sent, HAWSER_NO_WAIT) == HAWSER_WOULD_BLOCK);
  while (hawser_receive_buffer_some(ends.server, in, &received, HAWSER_ONE_TURN, &size) == HAWSER_WOULD_BLOCK)
    continue;
  MUST(hawser_send_buffer_some(ends.client, "key", 3, out, &sent, PATIENCE));
  CHECK(size == 300000 && memcmp(hawser_buffer_data(in), hawser_buffer_data(out), size) == 0);
  expect_working(ends);
  hawser_buffer_free(out);
  hawser_buffer_free(in);
  free_ends(ends);
}

static void messages_keep_their_boundaries(void) {
  const Ends ends = connect_ends();
  char room[16];
  const struct iovec out[2] = {{"gath", 4}, {"ered", 4}};
  const struct iovec in[2] = {{room + 8, 3}, {room, 8}};
  size_t size = 0;
  uint64_t left = 0;
  void* loan = NULL;
  const void* lent = NULL;

  CHECK(hawser_receive(ends.server, room, sizeof room, HAWSER_NO_WAIT, NULL) == HAWSER_WOULD_BLOCK);
  CHECK(hawser_receive(ends.server, room, sizeof room, HAWSER_BRIEFLY, NULL) == HAWSER_WOULD_BLOCK);
  CHECK(hawser_receive(ends.server, room, sizeof room, HAWSER_MILLISECONDS(1), NULL) == HAWSER_TIMED_OUT);
  CHECK(hawser_receive(ends.server, room, sizeof room, -1, NULL) == HAWSER_TIMED_OUT);

  MUST(hawser_sendv(ends.client, out, 2, HAWSER_FOREVER, HAWSER_MORE));
  MUST(hawser_send(ends.client, "dropped", 7, PATIENCE, HAWSER_MORE));
  MUST(hawser_send_with_header(ends.client, "key", 3, "value", 5, PATIENCE, 0));
  MUST(hawser_reserve(ends.client, 8, PATIENCE, &loan));
  memcpy(loan, "place", 6);
  MUST(hawser_commit(ends.client, 5, HAWSER_MORE));
  MUST(hawser_flush(ends.client, PATIENCE));

  FAILS(hawser_receive(ends.server, room, 7, PATIENCE, &size), HAWSER_BUFFER_TOO_SMALL, "8 bytes");
  MUST(hawser_receivev(ends.server, in, 2, PATIENCE, &size));
  CHECK(size == 8 && memcmp(room + 8, "gat", 3) == 0 && memcmp(room, "hered", 5) == 0);
  MUST(hawser_discard(ends.server, PATIENCE));
  MUST(hawser_next(ends.server, PATIENCE, &left));
  CHECK(left == 5 && memcmp(hawser_header(ends.server, &size), "key", 3) == 0 && size == 3);
  MUST(hawser_receive_some(ends.server, room, 2, PATIENCE, &size, &left));
  CHECK(size == 2 && left == 3 && memcmp(room, "va", 2) == 0);
  MUST(hawser_discard(ends.server, PATIENCE));
  MUST(hawser_peek(ends.server, PATIENCE, &lent, &size, &left));
  CHECK(size == 5 && left == 0 && memcmp(lent, "place", 5) == 0);
  MUST(hawser_consume(ends.server, size));

  MUST(hawser_close(ends.client));
  CHECK(hawser_next(ends.server, PATIENCE, NULL) == HAWSER_END_OF_STREAM);
  CHECK(hawser_send(ends.client, "", 0, PATIENCE, 0) == HAWSER_CLOSED);
  MUST(hawser_close_together(ends.server, PATIENCE));
  free_ends(ends);
}

static void a_stream_ignores_them(void) {
  const Ends ends = connect_ends();
  const struct iovec out[2] = {{"c", 1}, {"d", 1}};
  char room[16];
  size_t filled = 0;
  size_t size = 0;
  MUST(hawser_write(ends.client, "ab", 2, PATIENCE, HAWSER_MORE));
  MUST(hawser_writev(ends.client, out, 2, PATIENCE, 0));
  CHECK(hawser_write_some(ends.client, "e", 1, PATIENCE, &size) == 0 && size == 1);
  CHECK(hawser_writev_some(ends.client, out, 2, PATIENCE, &size) == 0 && size == 2);
  MUST(hawser_half_close(ends.client));
  MUST(hawser_read(ends.server, room, 1, PATIENCE, &filled));
  do {
    const struct iovec rest = {room + filled, sizeof room - filled};
    MUST(hawser_readv(ends.server, &rest, 1, PATIENCE, &size));
    filled += size;
  } while (size > 0);
  CHECK(filled == 7 && memcmp(room, "abcdecd", 7) == 0);

  hawser_abort(ends.server);
  CHECK(hawser_read(ends.server, room, 1, PATIENCE, NULL) == HAWSER_ABORTED);
  CHECK(hawser_read(ends.client, room, 1, PATIENCE, NULL) == HAWSER_CONNECTION_RESET);
  CHECK(hawser_close_within(ends.client, PATIENCE) == HAWSER_CONNECTION_RESET);
  free_ends(ends);
}

static void expect_event(hawser_poller* poller, uint64_t tag, hawser_direction direction) {
  hawser_event events[4];
  size_t count = 0;
  MUST(hawser_poller_wait(poller, events, 4, PATIENCE, &count));
  CHECK(count == 1 && events[0].tag == tag && events[0].direction == direction);
}

static void an_event_loop_drives_everything(void) {
  hawser_options* options = test_options();
  hawser_listener* listener = test_listener(options);
  hawser_connecting* connecting = NULL;
  hawser_poller* poller = NULL;
  Ends ends = {NULL, NULL};
  hawser_event event;
  size_t count = 1;
  int descriptor = -1;

  MUST(hawser_poller_create(options, &poller));
  CHECK(hawser_accept(listener, HAWSER_NO_WAIT, &ends.server) == HAWSER_WOULD_BLOCK);
  MUST(hawser_start_connect(hawser_listener_address(listener), options, &connecting));
  CHECK(hawser_connecting_pending(connecting));
  MUST(hawser_poller_add_connecting(poller, connecting, 1));
  expect_event(poller, 1, HAWSER_RECEIVE);
  MUST(hawser_poller_remove_connecting(poller, connecting));
  CHECK(hawser_connecting_descriptor(connecting, &descriptor) == 0 && turns_readable(descriptor));
  MUST(hawser_connecting_finish(connecting, HAWSER_NO_WAIT, &ends.client));
  CHECK(!hawser_connecting_pending(connecting));

  MUST(hawser_poller_add_listener(poller, listener, 2));
  expect_event(poller, 2, HAWSER_RECEIVE);
  MUST(hawser_poller_remove_listener(poller, listener));
  CHECK(hawser_listener_descriptor(listener, &descriptor) == 0 && turns_readable(descriptor));
  MUST(hawser_accept(listener, HAWSER_NO_WAIT, &ends.server));
  expect_working(ends);

  MUST(hawser_poller_add(poller, ends.client, HAWSER_SEND, 3));
  expect_event(poller, 3, HAWSER_SEND);
  CHECK(hawser_poller_descriptor(poller, &descriptor) == 0 && turns_readable(descriptor));
  MUST(hawser_poller_remove(poller, ends.client, HAWSER_SEND));
  hawser_poller_wake(poller);
  CHECK(hawser_poller_wait(poller, &event, 1, PATIENCE, &count) == 0 && count == 0);
  CHECK(hawser_ready(ends.client, HAWSER_SEND) && !hawser_ready(ends.client, HAWSER_RECEIVE));
  CHECK(hawser_descriptor(ends.client, HAWSER_RECEIVE, &descriptor) == 0 && turns_readable(descriptor));

  hawser_listener_close(listener);
  CHECK(hawser_accept(listener, PATIENCE, &ends.server) == HAWSER_CLOSED);
  free_ends(ends);
  hawser_poller_free(poller);
  hawser_connecting_free(connecting);
  hawser_listener_free(listener);
  hawser_options_free(options);
}

static void sockets_can_be_adopted(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* generic = (struct sockaddr*)&address;
  socklen_t length = sizeof address;
  const int door = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  hawser_options* options = test_options();
  hawser_domain* domain = NULL;
  hawser_connecting* connecting = NULL;
  Ends ends = {NULL, NULL};

  MUST(hawser_domain_create(&domain));
  MUST(hawser_options_set_domain(options, domain));
  hawser_domain_free(domain);
  MUST(bind(door, generic, length) || listen(door, 1) || getsockname(door, generic, &length) ||
       connect(client, generic, length));
  MUST(hawser_start_adopt(client, HAWSER_CLIENT, options, &connecting));
  MUST(hawser_adopt(accept(door, NULL, NULL), HAWSER_SERVER, options, PATIENCE, &ends.server));
  MUST(hawser_connecting_finish(connecting, PATIENCE, &ends.client));
  expect_working(ends);
  free_ends(ends);
  hawser_connecting_free(connecting);
  hawser_options_free(options);
  close(door);
}

static void count_line(const char* line, void* count) {
  *(int*)count += strstr(line, "connected to") != NULL;
}

static void count_open(const char* device, uint64_t open, const hawser_statistics* totals, void* sum) {
  CHECK(device[0] != 0 && totals->connections >= open);
  *(uint64_t*)sum += open;
}

static void count_port(const hawser_port* port, void* count) {
  *(int*)count +=
      port->active && port->number > 0 && port->interfaces[0] != NULL && port->addresses[0] != NULL;
}

static void reports_tell_the_truth(void) {
  int lines = 0;
  int ports = 0;
  uint64_t open = 0;
  int64_t nanoseconds = 0;
  hawser_statistics statistics;
  MUST(hawser_set_log_handler(count_line, &lines));
  const Ends ends = connect_ends();
  MUST(hawser_set_log_handler(NULL, NULL));
  const hawser_path* path = hawser_connection_path(ends.client);

  CHECK(path->spin == 50000 && lines == 1 && hawser_version()[1] == '.');
  CHECK(strcmp(path->local_address, hawser_connection_path(ends.server)->peer_address) == 0);
  CHECK(path->send_window == 64 << 10 && path->max_in_place == 16 << 10 && path->peer_max_message == 1 << 30);
  CHECK(hawser_check(ends.client, PATIENCE, &nanoseconds) == 0 && nanoseconds > 0);
  MUST(hawser_connection_statistics(ends.client, &statistics, sizeof statistics));
  CHECK(statistics.bytes_sent == 5 && statistics.messages_sent == 1 && statistics.connections == 1);
  /* As a program that was built for an older, shorter structure would ask. */
  MUST(hawser_connection_statistics(ends.server, &statistics, 2 * sizeof(uint64_t)));
  CHECK(statistics.bytes_received == 5 && statistics.messages_sent == 1);
  CHECK(hawser_each_device_statistics(count_open, &open) == 0 && open == 2);
  MUST(hawser_each_rdma_port(count_port, &ports));
  CHECK(ports > 0 || strcmp(path->transport, "rdma") != 0);
  free_ends(ends);
}

void test_connections(void) {
  mistakes_are_named();
  messages_keep_their_boundaries();
  an_event_loop_moves_a_message_in_turns();
  an_event_loop_moves_a_buffer_in_turns();
  a_stream_ignores_them();
  an_event_loop_drives_everything();
  sockets_can_be_adopted();
  reports_tell_the_truth();
}
