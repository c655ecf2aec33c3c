#include "cat/relay.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <condition_variable>
#include <thread>

#include "cat/channel.hpp"
#include "common/descriptor.hpp"
#include "common/failure.hpp"
#include "common/print.hpp"
#include "common/quantity.hpp"

namespace hawser::cli::cat {
namespace {

using namespace std::chrono_literals;
using Clock = Deadline::Clock;

/// Large enough to make system calls rare, small enough to stay in a core's cache. It begins on a page, as
/// AMD's processors copy from a file at a fraction of their speed to a place just beyond one.
struct alignas(4096) Block : std::array<std::byte, 256 << 10> {
  Bytes bytes() { return {data(), size()}; }
};
constexpr std::string_view cannot_write = "cannot write standard output";

/// A larger pipe lets the program at its other end run for longer. Anything else refuses, harmlessly.
void widen_pipe(int stream) {
  constexpr int size = 1 << 20;
  if (fcntl(stream, F_GETPIPE_SZ) < size) fcntl(stream, F_SETPIPE_SZ, size);
}

std::size_t read_input(Bytes block) {
  while (true) {
    const ssize_t count = read(STDIN_FILENO, block.data(), block.size());
    if (count >= 0 || (errno != EAGAIN && errno != EINTR))
      return checked(count, "cannot read standard input");
    wait_for(STDIN_FILENO, POLLIN);
  }
}

bool same_file(int one, int other) {
  struct stat first {};
  struct stat second {};
  return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

// The next program of a pipeline sees the end while the other direction goes on, and a file system that
// reports errors only on closing is heard.
void end_output() {
  const Descriptor nothing(checked(open("/dev/null", O_WRONLY), "cannot open /dev/null"));
  checked(close(dup(STDOUT_FILENO)), cannot_write);
  // Where one socket is both input and output, as under inetd, closing shows no end. Any other socket may be
  // shared with a program that has more to write.
  if (same_file(STDOUT_FILENO, STDIN_FILENO) && !same_file(STDOUT_FILENO, STDERR_FILENO))
    shutdown(STDOUT_FILENO, SHUT_WR);
  dup2(nothing.get(), STDOUT_FILENO);
}

/// Reading the terminal then would stop the process.
bool in_background() {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

class Relay : public std::enable_shared_from_this<Relay> {
 public:
  Relay(Connection connection, const RelayOptions& options)
      : channel_(std::move(connection), options.connection), options_(options), progress_(options.progress) {}

  void run() {
    if (options_.announce) {
      note(fmt::format("hawser cat: connected to {} over {}", connection_.peer_address().to_string(),
                       connection_.path().to_string()));
    }
    start(&Relay::send_input, input_done_);
    start(&Relay::write_output, output_done_);
    try {
      supervise();
      channel_.close();
    } catch (const Exception& failure) {
      channel_.abort(failure.what());
      throw;
    }
    if (options_.announce) note("hawser cat: " + totals());
  }

 private:
  void start(void (Relay::*direction)(), bool& done) {
    std::thread([self = shared_from_this(), direction, &done] {
      std::exception_ptr failure;
      try {
        (*self.*direction)();
      } catch (const Exception&) {
        failure = std::current_exception();
      }
      const std::lock_guard lock(self->mutex_);
      if (!self->failure_) self->failure_ = failure;
      done = true;
      self->changed_.notify_all();
    }).detach();
  }

  void send_input() {
    if (options_.read_input) {
      widen_pipe(STDIN_FILENO);
      const auto block = std::make_unique_for_overwrite<Block>();
      while (const std::size_t count = await_input() ? read_input(block->bytes()) : 0) {
        if (input_is_terminal_) stop_progress();
        channel_.write({block->data(), count});
      }
    }
    channel_.end_writing();
  }

  /// Someone who sends the output to a pipe or a file is receiving, and does not expect to have to end the
  /// terminal's input. So that ends with the output, and the answer is then false.
  bool await_input() {
    if (!input_is_terminal_ || output_is_terminal_) return true;
    while (in_background() || !wait_for(STDIN_FILENO, POLLIN, no_wait)) {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, 20ms, [this] { return output_done_; })) return false;
    }
    return true;
  }

  void write_output() {
    widen_pipe(STDOUT_FILENO);
    const auto block = std::make_unique_for_overwrite<Block>();
    while (const std::size_t count = channel_.read(block->bytes())) {
      if (output_is_terminal_) stop_progress();
      write_all(STDOUT_FILENO, {block->data(), count}, cannot_write);
    }
    end_output();
  }

  /// Returns when both directions have ended, and throws the first failure.
  void supervise() {
    bool hint_due = options_.announce && input_is_terminal_ && output_is_terminal_;
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, 250ms, [this] { return failure_ || (input_done_ && output_done_); })) {
      if (const Statistics so_far = connection_.statistics();
          progress_ && so_far.bytes_sent + so_far.bytes_received > 0) {
        show_status(totals());
      }
      if (!output_done_) continue;
      if (std::exchange(hint_due, false))
        note("hawser cat: the peer has sent everything; Ctrl-D ends the input");
      lock.unlock();
      channel_.check();
      lock.lock();
    }
    if (failure_) std::rethrow_exception(failure_);
  }

  /// The data itself is passing through the terminal, where a status line would garble it.
  void stop_progress() {
    const std::lock_guard lock(mutex_);
    progress_ = false;
    wipe_status();
  }

  std::string totals() const {
    const Statistics so_far = connection_.statistics();
    const auto sent = static_cast<double>(so_far.bytes_sent);
    const auto received = static_cast<double>(so_far.bytes_received);
    const double seconds = std::chrono::duration<double>(Clock::now() - started_).count();
    return fmt::format("sent {} and received {} in {}, {}", to_text(sent, Quantity::size),
                       to_text(received, Quantity::size), to_text(seconds, Quantity::time),
                       to_text((sent + received) / seconds, Quantity::bandwidth));
  }

  Channel channel_;
  const Connection& connection_ = channel_.connection();
  RelayOptions options_;
  const bool input_is_terminal_ = isatty(STDIN_FILENO) != 0;
  const bool output_is_terminal_ = isatty(STDOUT_FILENO) != 0;
  Clock::time_point started_ = Clock::now();

  std::mutex mutex_;
  std::condition_variable changed_;
  bool progress_;
  bool input_done_ = false;
  bool output_done_ = false;
  std::exception_ptr failure_;
};

}  // namespace

void relay(Connection connection, const RelayOptions& options) {
  std::make_shared<Relay>(std::move(connection), options)->run();
}

}  // namespace hawser::cli::cat
