/* hawser.h from strict C99, on the transport that HAWSER_TEST_TRANSPORT names. */

#include <stdio.h>
#include <stdlib.h>

#include "check.h"

static const char* setting(const char* name, const char* otherwise) {
  const char* value = getenv(name);
  return value != NULL ? value : otherwise;
}

void check(bool holds, const char* claim, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: not so: %s\nthe last failure: %s\n", file, line, claim, hawser_error());
  abort();
}

hawser_options* test_options(void) {
  hawser_options* options = NULL;
  MUST(hawser_options_create(&options));
  MUST(hawser_options_set(options, "transports", setting("HAWSER_TEST_TRANSPORT", "shm")));
  MUST(hawser_options_set(options, " Window ", "64 KiB"));
  return options;
}

hawser_listener* test_listener(const hawser_options* options) {
  char address[64];
  hawser_listener* listener = NULL;
  snprintf(address, sizeof address, "%s:0", setting("HAWSER_TEST_HOST", "127.0.0.1"));
  MUST(hawser_listen(address, options, &listener));
  return listener;
}

void expect_working(Ends ends) {
  char room[8];
  size_t size = 0;
  CHECK(strcmp(hawser_connection_path(ends.client)->transport, setting("HAWSER_TEST_TRANSPORT", "shm")) == 0);
  MUST(hawser_send(ends.client, "works", 5, PATIENCE, 0));
  MUST(hawser_receive(ends.server, room, sizeof room, PATIENCE, &size));
  CHECK(size == 5 && memcmp(room, "works", 5) == 0);
}

Ends connect_ends(void) {
  Ends ends = {NULL, NULL};
  hawser_options* options = test_options();
  hawser_listener* listener = test_listener(options);
  MUST(hawser_connect(hawser_listener_address(listener), options, PATIENCE, &ends.client));
  MUST(hawser_accept(listener, PATIENCE, &ends.server));
  hawser_listener_free(listener);
  hawser_options_free(options);
  expect_working(ends);
  return ends;
}

void free_ends(Ends ends) {
  hawser_connection_free(ends.client);
  hawser_connection_free(ends.server);
}

int main(void) {
  test_connections();
  test_memory();
  return 0;
}
