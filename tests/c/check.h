#ifndef HAWSER_TESTS_C_CHECK_H
#define HAWSER_TESTS_C_CHECK_H

#include <hawser.h>
#include <string.h>

#define CHECK(holds) check((holds), #holds, __FILE__, __LINE__)
#define MUST(call) CHECK((call) == 0)
#define FAILS(call, code, words) CHECK((call) == (code) && strstr(hawser_error(), (words)) != NULL)
#define PATIENCE HAWSER_SECONDS(30)

typedef struct {
  hawser_connection* client;
  hawser_connection* server;
} Ends;

void check(bool holds, const char* claim, const char* file, int line);
/* Of the transport under test, with a window of 64 KiB. */
hawser_options* test_options(void);
hawser_listener* test_listener(const hawser_options* options);
/* Checks the transport, and that a message passes. */
void expect_working(Ends ends);
Ends connect_ends(void);
void free_ends(Ends ends);

void test_connections(void);
void test_memory(void);

#endif
