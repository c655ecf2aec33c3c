#include <hawser/hawser.hpp>

extern "C" bool exchange_a_message() {
  hawser::Listener listener = hawser::listen("127.0.0.1:0").value();
  hawser::Connection client = hawser::connect(listener.local_address().to_string()).value();
  client.send("hello").value();
  return listener.accept().value().receive_vector().value().size() == 5;
}
