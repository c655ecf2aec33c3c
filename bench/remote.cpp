// What `hawser perf` does not measure of bulk and remote memory. Each command prints one JSON object.
//
//   bench-remote batch|whole|copied TRANSPORT HOST

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include <hawser/hawser.hpp>

#include "processes.hpp"
#include "rendezvous.hpp"

namespace {

using bench::Rendezvous;
using hawser::Buffer;
using hawser::Connection;

constexpr std::size_t block_size = 32 << 10;
constexpr std::size_t block_count = 10'000;

Buffer filled(std::size_t size, int value) {
  Buffer buffer = Buffer::allocate(size).value();
  std::memset(buffer.data(), value, size);
  return buffer;
}

/// The same bytes, as one get or as a batch that takes the blocks in a random order.
void get(Rendezvous& place, bool scattered) {
  constexpr std::size_t total = block_size * block_count;
  Connection client;  // Outlives the peer, which expects no end.
  const bench::Peer peer([&] {
    Connection owner = place.accept();
    const auto grant = owner.expose(filled(total, 1), hawser::Access::read).value();
    owner.send(grant.handle().bytes()).value();
    pause();
  });
  client = place.connect();
  const Buffer local = filled(total, 0);
  client.pin(local).value();
  const auto handle = hawser::RemoteHandle::parse(client.receive_vector().value()).value();

  std::vector<std::size_t> order(block_count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::minstd_rand(1));
  std::vector<hawser::Block> batch;
  batch.reserve(block_count);
  for (const std::size_t block : order) {
    batch.push_back(
        {&handle, block * block_size, local.slice(batch.size() * block_size, block_size).value()});
  }

  const double rate = bench::rate_of(
      0.2, [&] { (scattered ? client.get(batch) : client.get(handle, 0, local)).value(); }, [] {});
  bench::require(
      std::ranges::all_of(local.bytes().span(), [](std::byte byte) { return byte == std::byte{1}; }),
      "the bytes that were read are wrong");
  std::printf("{\"bytes_per_sec\": %f}\n", rate * total);
}

void copied(Rendezvous& place) {
  constexpr std::size_t size = 16 << 20;
  Connection client;
  const bench::Peer peer([&] {
    Connection server = place.accept();
    server.receive(filled(size, 0)).value();
    const std::uint64_t relayed = server.statistics().bytes_relayed;
    server.send(hawser::bytes_of(relayed)).value();
    pause();
  });
  client = place.connect();
  client.send(filled(size, 1)).value();
  std::uint64_t at_receiver = 0;
  client.receive(hawser::bytes_of(at_receiver)).value();
  const std::uint64_t at_sender = size - client.statistics().bytes_sent_without_copy;
  std::printf("{\"bytes_copied\": %lu}\n", at_sender + at_receiver);
}

}  // namespace

int main(int count, char** words) {
  return bench::run_command(count, words,
                            {{"batch", [](Rendezvous& place) { get(place, true); }},
                             {"whole", [](Rendezvous& place) { get(place, false); }},
                             {"copied", copied}});
}
