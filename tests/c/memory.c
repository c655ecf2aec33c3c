#include <stdlib.h>

#include "check.h"

enum { LARGE = 256 << 10 };

static hawser_buffer* filled(size_t size, int value) {
  hawser_buffer* buffer = NULL;
  MUST(hawser_buffer_allocate(size, 0, &buffer));
  memset(hawser_buffer_data(buffer), value, size);
  return buffer;
}

static bool same(const hawser_buffer* left, const hawser_buffer* right) {
  const size_t size = hawser_buffer_size(left);
  return size == hawser_buffer_size(right) &&
         memcmp(hawser_buffer_data(left), hawser_buffer_data(right), size) == 0;
}

static hawser_completion completion_of(hawser_connection* connection, uint64_t tag) {
  hawser_completion completion;
  size_t count = 0;
  MUST(hawser_completions(connection, &completion, 1, PATIENCE, &count));
  CHECK(count == 1 && completion.tag == tag);
  return completion;
}

static void count_release(void* count) { ++*(int*)count; }

static void wrapped_memory_is_released_once(void) {
  static char memory[8192];
  int releases = 0;
  hawser_buffer* whole = NULL;
  hawser_buffer* part = NULL;
  hawser_pool* pool = NULL;
  MUST(hawser_buffer_wrap(memory, sizeof memory, HAWSER_READ_ONLY, count_release, &releases, &whole));
  CHECK(hawser_buffer_slice(whole, 8000, 200, &part) == HAWSER_OUT_OF_RANGE);
  MUST(hawser_buffer_slice(whole, 10, 20, &part));
  hawser_buffer_free(whole);
  CHECK(releases == 0 && hawser_buffer_data(part) == memory + 10 &&
        hawser_buffer_flags(part) == HAWSER_READ_ONLY);
  hawser_buffer_free(part);
  CHECK(releases == 1);
  CHECK(hawser_buffer_wrap(memory, 1, 0, count_release, &releases, NULL) != 0 && releases == 2);

  MUST(hawser_buffer_wrap(memory, sizeof memory, 0, NULL, NULL, &whole));
  MUST(hawser_pool_over(whole, 4096, &pool));
  MUST(hawser_pool_take(pool, HAWSER_NO_WAIT, &part));
  CHECK(hawser_pool_available(pool) == 1 && hawser_pool_buffer_size(pool) == 4096);
  hawser_buffer_free(part);
  CHECK(hawser_pool_available(pool) == 2);
  hawser_pool_free(pool);
  hawser_buffer_free(whole);
}

static void bulk_messages_land_and_can_be_withdrawn(void) {
  const Ends ends = connect_ends();
  hawser_buffer* message = filled(LARGE, 7);
  hawser_buffer* room = filled(LARGE, 0);
  hawser_buffer* pooled = NULL;
  hawser_pool* pool = NULL;
  size_t size = 0;
  uint64_t announced = 0;

  CHECK(hawser_send_buffer(ends.client, NULL, 0, message, HAWSER_MILLISECONDS(1)) == HAWSER_TIMED_OUT);
  CHECK(hawser_buffer_flags(message) == HAWSER_BUSY);
  MUST(hawser_withdraw(ends.client));
  MUST(hawser_start_send(ends.client, NULL, 0, message, 1, PATIENCE));
  MUST(hawser_withdraw_started(ends.client, 1));
  const hawser_completion withdrawn = completion_of(ends.client, 1);
  CHECK(withdrawn.error == HAWSER_WITHDRAWN && strstr(withdrawn.message, "withdrawn") != NULL);
  MUST(hawser_check(ends.client, PATIENCE, NULL));

  for (uint64_t tag = 2; tag <= 4; ++tag)
    MUST(hawser_start_send(ends.client, "key", 3, message, tag, PATIENCE));
  CHECK(hawser_receive_buffer(ends.server, room, PATIENCE, &size) == 0 && size == LARGE &&
        same(room, message));
  CHECK(memcmp(hawser_header(ends.server, NULL), "key", 3) == 0);
  memset(hawser_buffer_data(room), 0, LARGE);
  CHECK(hawser_start_receive(ends.server, room, 9, PATIENCE, &announced) == 0 && announced == LARGE);
  CHECK(completion_of(ends.server, 9).value == LARGE && same(room, message));
  MUST(hawser_pool_create(LARGE, 1, HAWSER_HUGE_PAGES, &pool));
  MUST(hawser_pool_memory(pool, &pooled));
  MUST(hawser_pin(ends.server, pooled));
  hawser_buffer_free(pooled);
  CHECK(hawser_receive_pooled(ends.server, pool, PATIENCE, &pooled) == 0 && same(pooled, message));
  for (uint64_t tag = 2; tag <= 4; ++tag) CHECK(completion_of(ends.client, tag).error == 0);

  hawser_buffer_free(pooled);
  hawser_pool_free(pool);
  hawser_buffer_free(room);
  hawser_buffer_free(message);
  free_ends(ends);
}

static void remote_memory_is_reached(void) {
  const Ends ends = connect_ends();
  const unsigned rights = HAWSER_ACCESS_READ | HAWSER_ACCESS_WRITE | HAWSER_ACCESS_ATOMIC;
  hawser_buffer* range = filled(64, 0);
  hawser_buffer* local = filled(16, 'x');
  char* const owned = hawser_buffer_data(range);
  hawser_grant* grant = NULL;
  hawser_remote* remote = NULL;
  char text[4];
  size_t size = 0;
  uint64_t old = 1;

  MUST(hawser_expose(ends.server, range, rights, &grant));
  const void* handle = hawser_grant_handle(grant, &size);
  FAILS(hawser_remote_parse(handle, size - 1, &remote), HAWSER_INVALID_ARGUMENT, "not a remote handle");
  MUST(hawser_remote_parse(handle, size, &remote));
  CHECK(hawser_remote_size(remote) == 64 && hawser_remote_access(remote) == rights);

  MUST(hawser_put(ends.client, remote, 8, "text", 4, PATIENCE));
  CHECK(hawser_get(ends.client, remote, 8, text, 4, PATIENCE) == 0 && memcmp(text, "text", 4) == 0);
  FAILS(hawser_get(ends.client, remote, 62, text, 4, PATIENCE), HAWSER_OUT_OF_RANGE, "offset 62");

  CHECK(hawser_fetch_add(ends.client, remote, 0, 5, PATIENCE, &old) == 0 && old == 0);
  CHECK(hawser_compare_swap(ends.client, remote, 0, 5, 7, PATIENCE, &old) == 0 && old == 5);
  CHECK(hawser_start_fetch_add(ends.client, remote, 0, 1, 1) == 0 &&
        completion_of(ends.client, 1).value == 7);
  CHECK(hawser_start_compare_swap(ends.client, remote, 0, 8, 0, 2) == 0 &&
        completion_of(ends.client, 2).value == 8);

  const hawser_block whole = {remote, 16, local, 0, 16};
  const hawser_block parts[2] = {{remote, 8, local, 0, 2}, {remote, 10, local, 14, 2}};
  const hawser_block too_long = {remote, 0, local, 8, 16};
  MUST(hawser_put_blocks(ends.client, &whole, 1, PATIENCE));
  MUST(hawser_get_blocks(ends.client, parts, 2, PATIENCE));
  CHECK(memcmp(hawser_buffer_data(local), "texxxxxxxxxxxxxt", 16) == 0);
  CHECK(hawser_start_get(ends.client, &whole, 1, 3) == 0 && completion_of(ends.client, 3).value == 16);
  CHECK(hawser_start_put(ends.client, parts, 2, 4) == 0 && completion_of(ends.client, 4).value == 4);
  CHECK(hawser_start_get(ends.client, &too_long, 1, 5) == HAWSER_OUT_OF_RANGE);
  MUST(hawser_grant_revoke(grant, PATIENCE));
  CHECK(memcmp(owned + 8, "xxxx", 4) == 0 && owned[31] == 'x' && owned[32] == 0);

  hawser_remote_free(remote);
  hawser_grant_free(grant);
  hawser_buffer_free(local);
  hawser_buffer_free(range);
  free_ends(ends);
}

void test_memory(void) {
  wrapped_memory_is_released_once();
  bulk_messages_land_and_can_be_withdrawn();
  remote_memory_is_reached();
}
