// Descriptors, the Poller and interrupts.

#include "c/boundary.hpp"

namespace hawser::c {
namespace {

static_assert(HAWSER_SEND == static_cast<int>(Direction::send) &&
              HAWSER_COMPLETION == static_cast<int>(Direction::completion));

Direction direction_of(hawser_direction direction) { return static_cast<Direction>(direction); }

}  // namespace

extern "C" {

bool hawser_ready(hawser_connection* connection, hawser_direction direction) {
  // After a failure it is ready to say so.
  return guarded([&] { return static_cast<int>(connection->ready(direction_of(direction))); }, connection) !=
         0;
}

int hawser_descriptor(hawser_connection* connection, hawser_direction direction, int* descriptor) {
  return guarded([&] { return give_result(descriptor, connection->descriptor(direction_of(direction))); },
                 connection);
}

int hawser_poller_create(const hawser_options* options, hawser_poller** made) {
  return make(made, [&] { return Poller::create(options != nullptr ? options->spin : std::nullopt); });
}

int hawser_poller_add(hawser_poller* poller, hawser_connection* connection, hawser_direction direction,
                      uint64_t tag) {
  return guarded([&] { return status_of(poller->add(*connection, direction_of(direction), tag)); }, poller,
                 connection);
}

int hawser_poller_add_listener(hawser_poller* poller, hawser_listener* listener, uint64_t tag) {
  return guarded([&] { return status_of(poller->add(*listener, tag)); }, poller, listener);
}

int hawser_poller_add_connecting(hawser_poller* poller, hawser_connecting* connecting, uint64_t tag) {
  return guarded([&] { return status_of(poller->add(*connecting, tag)); }, poller, connecting);
}

int hawser_poller_remove(hawser_poller* poller, hawser_connection* connection, hawser_direction direction) {
  return guarded([&] { return poller->remove(*connection, direction_of(direction)), 0; }, poller, connection);
}

int hawser_poller_remove_listener(hawser_poller* poller, hawser_listener* listener) {
  return guarded([&] { return poller->remove(*listener), 0; }, poller, listener);
}

int hawser_poller_remove_connecting(hawser_poller* poller, hawser_connecting* connecting) {
  return guarded([&] { return poller->remove(*connecting), 0; }, poller, connecting);
}

int hawser_poller_wait(hawser_poller* poller, hawser_event* room, size_t capacity, hawser_timeout timeout,
                       size_t* count) {
  return guarded(
      [&] {
        poller->events.resize(capacity);
        const auto ready = poller->wait(poller->events, deadline_of(timeout));
        if (!ready) return fail(ready.error());
        std::ranges::transform(*ready, room, [](Event event) {
          return hawser_event{event.tag, static_cast<hawser_direction>(event.direction)};
        });
        *count = ready->size();
        return 0;
      },
      poller, room, count);
}

void hawser_poller_wake(hawser_poller* poller) {
  if (poller != nullptr) poller->wake();
}

int hawser_poller_descriptor(hawser_poller* poller, int* descriptor) {
  return guarded([&] { return give_result(descriptor, poller->descriptor()); }, poller);
}

void hawser_poller_free(hawser_poller* poller) { delete poller; }

int hawser_interrupter_for_this_thread(hawser_interrupter** made) {
  return make(made, Interrupter::for_this_thread);
}

void hawser_interrupt(const hawser_interrupter* interrupter) {
  if (interrupter != nullptr) interrupter->interrupt();
}

void hawser_interrupter_clear(const hawser_interrupter* interrupter) {
  if (interrupter != nullptr) interrupter->clear();
}

void hawser_interrupter_free(hawser_interrupter* interrupter) { delete interrupter; }
}

}  // namespace hawser::c
