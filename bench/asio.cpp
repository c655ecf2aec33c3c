// One Asio program, over a Hawser stream or over a tcp::socket.
//
//   bench-asio serve|drive HOST:PORT shm|tcp|rdma|socket lat|bw SIZE SECONDS
//
// The server prints a line once it listens, and runs until it is killed. The driver prints its figures as
// JSON.

#include <asio.hpp>

#include <hawser/asio.hpp>

#include "processes.hpp"

namespace {

using asio::use_awaitable;
using asio::ip::tcp;

struct Job {
  bool serves;
  bool echoes;
  std::size_t size;
  double seconds;
};

/// A message whose first byte is 1 is answered: whole for `lat`, and with that byte for `bw`.
template <class Stream>
asio::awaitable<void> exchange(Stream stream, Job job) {
  std::vector<char> memory(job.size);
  const auto message = asio::buffer(memory);
  const auto answer = asio::buffer(memory, job.echoes ? job.size : 1);
  while (job.serves) {
    co_await asio::async_read(stream, message, use_awaitable);
    if (memory[0] == 1) co_await asio::async_write(stream, answer, use_awaitable);
  }

  double rate = 0;
  for (const double length : {job.seconds / 10, job.seconds}) {
    const auto start = bench::Clock::now();
    long count = 0;
    for (bool last = false; !last;) {
      last = ++count % 64 == 0 && bench::seconds_since(start) >= length;
      memory[0] = job.echoes || last ? 1 : 0;
      co_await asio::async_write(stream, message, use_awaitable);
      if (memory[0] == 1) co_await asio::async_read(stream, answer, use_awaitable);
    }
    rate = static_cast<double>(count) / bench::seconds_since(start);
  }
  std::printf("{\"latency_ns\": %f, \"msg_per_sec\": %f, \"bytes_per_sec\": %f}\n", 0.5e9 / rate, rate,
              rate * static_cast<double>(job.size));
}

auto announce_and_accept(auto acceptor) {
  std::puts("{\"listening\": 1}");
  std::fflush(stdout);
  return acceptor.accept();
}

tcp::socket meet_by_socket(asio::io_context& io, const Job& job, const char* address) {
  const hawser::Address place = hawser::Endpoint::parse(address).value().resolve().value().front();
  const tcp::endpoint endpoint(asio::ip::make_address(place.ip()), place.port());
  tcp::socket socket = job.serves ? announce_and_accept(tcp::acceptor(io, endpoint)) : tcp::socket(io);
  if (!job.serves) socket.connect(endpoint);
  socket.set_option(tcp::no_delay(true));
  return socket;
}

hawser::async::Stream meet_by_hawser(asio::io_context& io, const Job& job, const char* address,
                                     const hawser::Options& options) {
  if (job.serves) return announce_and_accept(hawser::async::Acceptor(io, address, options));
  return {io, hawser::connect(address, options).value()};
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> word(words, words + count);
  if (count != 7 || (word[4] != "lat" && word[4] != "bw") || std::stoul(word[5]) == 0)
    throw std::runtime_error("usage: serve|drive HOST:PORT shm|tcp|rdma|socket lat|bw SIZE SECONDS");
  const Job job{word[1] == "serve", word[4] == "lat", std::stoul(word[5]), std::stod(word[6])};
  asio::io_context io(1);
  const auto rethrow = [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  };
  if (word[3] == "socket") {
    asio::co_spawn(io, exchange(meet_by_socket(io, job, words[2]), job), rethrow);
  } else {
    const hawser::Options options{.transports = hawser::Transports::parse(word[3]).value()};
    asio::co_spawn(io, exchange(meet_by_hawser(io, job, words[2], options), job), rethrow);
  }
  io.run();
} catch (const std::exception& failure) {
  return std::fprintf(stderr, "%s\n", failure.what()), 1;
}
