#include "handshake/dialer.hpp"

#include <algorithm>
#include <mutex>

#include <hawser/text.hpp>

#include "handshake/sockets.hpp"
#include "os/log.hpp"
#include "os/thread.hpp"

namespace hawser::handshake {

using namespace std::chrono_literals;
using service::Clock;

/// Shared with the thread that asks the resolver, which cannot be interrupted and may outlive the dialer.
struct Dialer::Lookup {
  void answer_with(Result<std::vector<Address>> addresses) {
    const std::lock_guard lock(mutex);
    answer = std::move(addresses);
    if (waiting != nullptr) waiting->run_soon();
  }

  std::mutex mutex;
  service::Task* waiting = nullptr;
  std::optional<Result<std::vector<Address>>> answer;
};

Dialer::Dialer(Endpoint endpoint, link::Settings settings, std::function<void(Result<Established>)> done)
    : endpoint_(std::move(endpoint)),
      settings_(std::move(settings)),
      done_(std::move(done)),
      expiry_(Clock::now() + settings_.connect_timeout),
      lookup_(std::make_shared<Lookup>()),
      task_([this] { run(); }) {
  lookup_->waiting = &task_;
  task_.run_at(expiry_);
  look_up();
}

Dialer::~Dialer() {
  const std::lock_guard lock(lookup_->mutex);
  lookup_->waiting = nullptr;
}

void Dialer::look_up() {
  if (endpoint_.host.empty()) {
    return lookup_->answer_with(std::vector{*Address::from_ip("127.0.0.1", endpoint_.port),
                                            *Address::from_ip("::1", endpoint_.port)});
  }
  if (const auto address = Address::from_ip(endpoint_.host, endpoint_.port)) {
    return lookup_->answer_with(std::vector{*address});
  }
  const auto started = os::start_thread(
      "hawser-lookup", [lookup = lookup_, endpoint = endpoint_] { lookup->answer_with(endpoint.resolve()); });
  if (!started) lookup_->answer_with(started.error());
}

void Dialer::run() {
  if (!resolved_) {
    const std::lock_guard lock(lookup_->mutex);
    resolved_ = lookup_->answer.has_value();
    if (resolved_ && *lookup_->answer)
      untried_.assign((*lookup_->answer)->begin(), (*lookup_->answer)->end());
    if (resolved_ && !*lookup_->answer) failures_.push_back({{}, lookup_->answer->error()});
  }
  review_calls();
  if (handshake_) return;
  // An address that swallows packets only delays the next one.
  while (!untried_.empty() && (calls_.empty() || Clock::now() >= next_dial_)) dial_next();
  if ((resolved_ && calls_.empty()) || Clock::now() >= expiry_) return fail();
  task_.run_at(untried_.empty() ? expiry_ : std::min(expiry_, next_dial_));
}

void Dialer::dial_next() {
  const Address address = untried_.front();
  untried_.pop_front();
  auto socket = begin_connect(address, settings_);
  if (!socket) return failures_.push_back({address, socket.error()});
  Call& call = calls_.emplace_back(
      Call{address, std::move(*socket), std::make_unique<service::Task>([this] { run(); })});
  call.watch->run_when_writable(call.socket.get());
  next_dial_ =
      Clock::now() + std::min<Clock::duration>(250ms, (expiry_ - Clock::now()) / (untried_.size() + 1));
}

void Dialer::review_calls() {
  std::erase_if(calls_, [this](Call& call) {
    const auto outcome = call.watch ? connect_outcome(call.socket) : Result<void>();
    if (outcome.is(Errc::would_block)) {
      call.watch->run_when_writable(call.socket.get());
      return false;
    }
    call.watch.reset();
    if (!outcome) {
      failures_.push_back({call.address, outcome.error()});
      return true;
    }
    // One handshake at a time, or the server would be left with connections that nobody wants.
    if (handshake_) return false;
    greet(std::move(call));
    return true;
  });
}

void Dialer::greet(Call call) {
  const auto concluded = [this, address = call.address](Result<Established> outcome) {
    if (outcome) return std::exchange(done_, {})(std::move(outcome));
    failures_.push_back({address, outcome.error(), true});
    handshake_.reset();
    task_.run_soon();
  };
  // A port that is open but silent must leave time for the other addresses.
  const bool last = untried_.empty() && calls_.size() == 1;
  const auto expiry = last ? expiry_ : expiry_ - (expiry_ - Clock::now()) / 3;
  handshake_ =
      std::make_unique<Handshake>(std::move(call.socket), settings_,
                                  Handshake::Terms{.is_client = true, .expiry = expiry, .done = concluded});
}

void Dialer::fail() {
  if (!resolved_) failures_.push_back({{}, {Errc::timed_out, "timed out while looking the name up"}});
  for (const Call& call : calls_)
    failures_.push_back({call.address, {Errc::timed_out, "timed out: no answer"}});
  // What a server said tells most, and that an address has no route tells least.
  const auto telling = [](const Failure& failure) {
    return failure.reached                                                                 ? 2
           : failure.error == Errc::connection_refused || failure.error == Errc::timed_out ? 1
                                                                                           : 0;
  };
  const Errc code = std::ranges::max_element(failures_, {}, telling)->error.errc();
  std::string text = "cannot connect to " + printable(endpoint_.to_string());
  for (const char* separator = ": "; const auto& [address, error, reached] : failures_) {
    text += std::exchange(separator, "; ") + (failures_.size() > 1 ? "at " + address.ip() + ": " : "");
    text += error.message();
  }
  os::log(text);
  task_.stop();
  calls_.clear();
  std::exchange(done_, {})(Error(code, text));
}

}  // namespace hawser::handshake
