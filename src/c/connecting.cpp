// Options, and the beginning and the end of a connection.

#include <unistd.h>

#include "c/boundary.hpp"

namespace hawser::c {
namespace {

const Options& or_defaults(const hawser_options* options) {
  static const Options defaults;
  return options != nullptr ? *options : defaults;
}

Role role_of(hawser_role role) { return role == HAWSER_CLIENT ? Role::client : Role::server; }

}  // namespace

extern "C" {

int hawser_options_create(hawser_options** made) {
  return make(made, [] { return Result<Options>(Options()); });
}

int hawser_options_set(hawser_options* options, const char* name, const char* value) {
  return guarded([&] { return status_of(options->set(name, value)); }, options, name, value);
}

int hawser_options_set_domain(hawser_options* options, const hawser_domain* domain) {
  return guarded([&] { return options->domain = *domain, 0; }, options, domain);
}

void hawser_options_free(hawser_options* options) { delete options; }

int hawser_domain_create(hawser_domain** made) {
  return make(made, [] { return Result<Domain>(Domain()); });
}

void hawser_domain_free(hawser_domain* domain) { delete domain; }

int hawser_listen(const char* address, const hawser_options* options, hawser_listener** made) {
  return make(
      made, [&] { return listen(address, or_defaults(options)); }, address);
}

int hawser_accept(hawser_listener* listener, hawser_timeout timeout, hawser_connection** made) {
  return make(
      made, [&] { return listener->accept(deadline_of(timeout)); }, listener);
}

const char* hawser_listener_address(const hawser_listener* listener) {
  return listener != nullptr ? listener->address.c_str() : "";
}

int hawser_listener_descriptor(hawser_listener* listener, int* descriptor) {
  return guarded([&] { return give_result(descriptor, listener->descriptor()); }, listener);
}

void hawser_listener_close(hawser_listener* listener) {
  if (listener != nullptr) listener->close();
}

void hawser_listener_free(hawser_listener* listener) { delete listener; }

int hawser_connect(const char* address, const hawser_options* options, hawser_timeout timeout,
                   hawser_connection** made) {
  return make(
      made, [&] { return connect(address, or_defaults(options), deadline_of(timeout)); }, address);
}

int hawser_adopt(int socket, hawser_role role, const hawser_options* options, hawser_timeout timeout,
                 hawser_connection** made) {
  if (made == nullptr) close(socket);
  return make(made, [&] { return adopt(socket, role_of(role), or_defaults(options), deadline_of(timeout)); });
}

int hawser_start_connect(const char* address, const hawser_options* options, hawser_connecting** made) {
  return make(
      made, [&] { return start_connect(address, or_defaults(options)); }, address);
}

int hawser_start_adopt(int socket, hawser_role role, const hawser_options* options,
                       hawser_connecting** made) {
  if (made == nullptr) close(socket);
  return make(made, [&] { return start_adopt(socket, role_of(role), or_defaults(options)); });
}

int hawser_connecting_finish(hawser_connecting* connecting, hawser_timeout timeout,
                             hawser_connection** made) {
  return make(
      made, [&] { return connecting->finish(deadline_of(timeout)); }, connecting);
}

bool hawser_connecting_pending(const hawser_connecting* connecting) {
  return connecting != nullptr && connecting->pending();
}

int hawser_connecting_descriptor(hawser_connecting* connecting, int* descriptor) {
  return guarded([&] { return give_result(descriptor, connecting->descriptor()); }, connecting);
}

void hawser_connecting_free(hawser_connecting* connecting) { delete connecting; }

int hawser_close(hawser_connection* connection) {
  return guarded([&] { return status_of(connection->close()); }, connection);
}

int hawser_close_within(hawser_connection* connection, hawser_timeout timeout) {
  return guarded([&] { return status_of(connection->close(deadline_of(timeout))); }, connection);
}

int hawser_close_together(hawser_connection* connection, hawser_timeout timeout) {
  return guarded([&] { return status_of(connection->close_together(deadline_of(timeout))); }, connection);
}

int hawser_close_in_background(hawser_connection* connection) {
  return guarded([&] { return status_of(connection->close_in_background()); }, connection);
}

int hawser_half_close(hawser_connection* connection) {
  return guarded([&] { return status_of(connection->half_close()); }, connection);
}

void hawser_abort(hawser_connection* connection) {
  if (connection != nullptr) connection->abort();
}

void hawser_connection_free(hawser_connection* connection) { delete connection; }
}

}  // namespace hawser::c
