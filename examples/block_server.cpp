// A block store with several clients, which fetch blocks in two ways: by asking for one in a message, and by
// reading the store's memory themselves.
//
//   block-server                    runs a server and four clients in one process
//   block-server serve [HOST:]PORT
//   block-server fetch HOST:PORT

#include <algorithm>
#include <cstring>
#include <future>
#include <iostream>
#include <list>
#include <stdexcept>
#include <vector>

#include <hawser/hawser.hpp>

namespace {

using namespace std::chrono_literals;
using hawser::Buffer;
using hawser::Connection;

using BlockNumber = std::uint64_t;
constexpr std::size_t block_size = 512 << 10;
constexpr BlockNumber block_count = 8;

std::byte filler(BlockNumber number) { return static_cast<std::byte>('a' + number); }

Buffer make_store() {
  Buffer store = Buffer::allocate(block_size * block_count).value();
  for (BlockNumber number = 0; number < block_count; ++number) {
    std::fill_n(store.data() + number * block_size, block_size, filler(number));
  }
  return store;
}

void serve_client(Connection client, const Buffer& store) try {
  // The client can read the store, without this thread, for as long as the grant lives.
  const hawser::Grant grant = client.expose(store, hawser::Access::read).value();
  client.send(grant.handle().bytes()).value();

  for (BlockNumber number = 0;;) {
    const auto size = client.receive(hawser::bytes_of(number));
    if (size.is(hawser::Errc::end_of_stream)) return;
    if (size.value() != sizeof number || number >= block_count) throw std::runtime_error("a bad request");
    // The header tells the client which block this is before it has to choose a destination.
    const Buffer block = store.slice(number * block_size, block_size).value();
    client.send(hawser::Header(hawser::bytes_of(number)), block, 60s).value();
  }
} catch (const std::exception& failure) {
  std::cerr << "block-server: dropped a client: " << failure.what() << '\n';
}

void serve(hawser::Listener& listener) {
  const Buffer store = make_store();
  std::list<std::future<void>> clients;
  while (auto client = listener.accept()) {
    clients.remove_if([](const auto& served) { return served.wait_for(0s) == std::future_status::ready; });
    clients.push_back(std::async(std::launch::async, serve_client, std::move(*client), store));
  }
}

void verify(const Buffer& block, BlockNumber number) {
  const auto is_right = [&](std::byte byte) { return byte == filler(number); };
  if (block.size() != block_size || !std::ranges::all_of(block.bytes().span(), is_right)) {
    throw std::runtime_error("a block came back wrong");
  }
}

void fetch_by_message(Connection& server, const hawser::BufferPool& pool) {
  for (BlockNumber number = 0; number < block_count; ++number) server.send(hawser::bytes_of(number)).value();
  for (BlockNumber count = 0; count < block_count; ++count) {
    const Buffer block = server.receive(pool, 60s).value();  // It returns to the pool at the end of the turn.
    BlockNumber number = 0;
    if (server.header().size() != sizeof number) throw std::runtime_error("a block came without its number");
    std::memcpy(&number, server.header().data(), sizeof number);
    verify(block, number);
  }
}

void fetch_by_get(Connection& server, const hawser::RemoteHandle& store, const hawser::BufferPool& pool) {
  std::vector<hawser::Block> batch;
  for (const BlockNumber number : {6, 1, 3})
    batch.push_back({&store, number * block_size, pool.take().value()});
  server.get(batch, 60s).value();
  for (const hawser::Block& block : batch) verify(block.local, block.offset / block_size);
}

void fetch(const std::string& address) {
  Connection server = hawser::connect(address).value();
  const auto store = hawser::RemoteHandle::parse(server.receive_vector(60s).value()).value();
  const auto pool = hawser::BufferPool::create(block_size, 3).value();
  fetch_by_message(server, pool);
  fetch_by_get(server, store, pool);
  server.close().value();
  std::cout << "fetched and verified the blocks over " + server.path().to_string() + '\n';
}

void demonstrate() {
  auto listener = hawser::listen("localhost:0").value();
  auto server = std::async(std::launch::async, serve, std::ref(listener));
  std::vector<std::future<void>> clients(4);
  for (auto& client : clients)
    client = std::async(std::launch::async, fetch, listener.local_address().to_string());
  for (auto& client : clients) client.wait();
  listener.close();
  server.get();
  for (auto& client : clients) client.get();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string role = argc == 3 ? argv[1] : "";
  if (argc == 1) {
    demonstrate();
  } else if (role == "serve") {
    auto listener = hawser::listen(argv[2]).value();
    serve(listener);
  } else if (role == "fetch") {
    fetch(argv[2]);
  } else {
    throw std::runtime_error("usage: block-server [serve [HOST:]PORT | fetch HOST:PORT]");
  }
} catch (const std::exception& failure) {
  std::cerr << "block-server: " << failure.what() << '\n';
  return 1;
}
