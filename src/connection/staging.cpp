#include "connection/staging.hpp"

#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

void Staging::begin(std::shared_ptr<BulkReceive> message) {
  message_ = std::move(message);
  requested_ = 0;
}

void Staging::end() {
  message_.reset();
  landings_.clear();
}

Result<ConstBytes> Staging::next(Bytes destination) {
  Control& control = session_.control;
  const std::uint64_t size = message_->offer.opening.size;
  if (landings_.empty() && message_->can_pull && message_->confirmed && destination.size() >= 4096) {
    const Bytes part = destination.first(std::min({destination.size(), size - requested_, step_budget}));
    if (control.locked([&] { return control.receives.pull(*message_, requested_, part); })) {
      requested_ += part.size();
      return ConstBytes(part);
    }
  }
  while (requested_ < size && landings_.size() < (message_->can_pull ? 1 : buffers_.size()))
    HAWSER_TRY(request());
  if (!ready()) control.serve();
  if (!ready()) return ConstBytes();
  HAWSER_TRY(landings_.front().landing->outcome.result());
  const ConstBytes bytes = landings_.front().buffer.bytes();
  landings_.pop_front();
  control.locked([&] { control.bytes_relayed.add(bytes.size()); });
  return bytes;
}

Result<void> Staging::request() {
  Buffer& buffer = buffers_[turn_];
  // A message that was discarded may still be landing in it.
  if (buffer.empty() || buffer.busy()) {
    HAWSER_LET(fresh, memory::Inside::allocate_uninherited(
                          std::clamp<std::size_t>(session_.path().receive_window, 32 << 10, 4 << 20)));
    buffer = std::move(fresh);
  }
  turn_ = (turn_ + 1) % buffers_.size();
  static_cast<void>(session_.remote_memory.pin(buffer));
  // Where the rest can be copied straight to the user, the first landing only has to confirm the message.
  const std::size_t most = message_->can_pull && !message_->confirmed ? 4096 : buffer.size();
  Chunk chunk{*buffer.slice(0, std::min(message_->offer.opening.size - requested_, most))};
  Control& control = session_.control;
  control.with([&] { chunk.landing = control.receives.land(message_, requested_, chunk.buffer); });
  requested_ += chunk.buffer.size();
  landings_.push_back(std::move(chunk));
  return {};
}

}  // namespace hawser::core
