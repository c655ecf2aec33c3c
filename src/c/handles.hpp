#pragma once

// What the opaque handles of hawser.h hold.

#include <hawser.h>

#include <hawser/hawser.hpp>

// NOLINTBEGIN(readability-identifier-naming): C has named them.

struct hawser_options : hawser::Options {};
struct hawser_domain : hawser::Domain {};
struct hawser_connecting : hawser::Connecting {};
struct hawser_interrupter : hawser::Interrupter {};
struct hawser_buffer : hawser::Buffer {};
struct hawser_pool : hawser::BufferPool {};
struct hawser_grant : hawser::Grant {};
struct hawser_remote : hawser::RemoteHandle {};

struct hawser_listener : hawser::Listener {
  std::string address = local_address().to_string();
};

struct hawser_poller : hawser::Poller {
  std::vector<hawser::Event> events;
};

struct hawser_connection : hawser::Connection {
  using Connection::receive_after, Connection::send_small, Connection::take_small;

  // Each belongs to one direction, and is kept so that no call allocates.
  std::vector<hawser::ConstBytes> gathered;
  std::vector<hawser::Bytes> scattered;
  std::vector<hawser::Completion> completed;

  const std::string description = path().to_string();
  const std::string local = local_address().to_string();
  const std::string peer = peer_address().to_string();
  const hawser_path report{to_string(path().transport).data(),
                           description.c_str(),
                           local.c_str(),
                           peer.c_str(),
                           path().device.c_str(),
                           path().fabric.c_str(),
                           path().device_port,
                           path().bits_per_second,
                           path().send_window,
                           path().receive_window,
                           max_in_place(),
                           peer_max_message(),
                           spin().count()};
};

// NOLINTEND(readability-identifier-naming)
