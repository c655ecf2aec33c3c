#include "inbox.hpp"

namespace rdma_drv {

namespace {

// A list takes 16 bytes for each byte, and a node that runs out of memory dies.
constexpr std::uint64_t longest_list = 128 << 20;

}  // namespace

const char* Inbox::ask() {
  if (ended_) return "closed";
  if (caller_.waiting()) return "already_receiving";
  if (mode_.active != Mode::Active::no || distributing()) return "einval";
  caller_.enter();
  return nullptr;
}

void Inbox::set_options(Request& request) {
  if (mode_.update(request)) tell_owner("tcp_passive");
}

void Inbox::distribute() {
  destination_ = Destination::runtime;
  limit_ = unlimited;
}

bool Inbox::wanted() const {
  if (ended_) return false;
  if (destination_ != Destination::process || caller_.waiting()) return true;
  return mode_.active != Mode::Active::no && !held_;
}

Effort Inbox::fill(hawser::Deadline deadline) {
  Effort effort;
  while (wanted() && !effort.exhausted()) {
    // The processes that have been given packets run before we wait for more.
    if (effort.moved_data() && !connection_.ready(hawser::Direction::receive)) {
      effort.call_again();
      break;
    }
    const auto taken = partial_ ? continue_packet(deadline) : begin_packet(deadline);
    if (taken.is(hawser::Errc::withdrawn)) {
      partial_.reset();
      continue;
    }
    if (!taken) {
      if (!effort.note_wait(taken.error())) end(taken.error());
      break;
    }
    effort.add(*taken);
  }
  return effort;
}

hawser::Result<std::size_t> Inbox::begin_packet(hawser::Deadline deadline) {
  const auto piece = connection_.peek(deadline);
  if (!piece) return piece.error();
  const std::size_t in_hand = piece->bytes.size();
  const std::uint64_t size = in_hand + piece->remaining;
  if (size > limit_) return hawser::Error(hawser::Errc::protocol, "the peer sent too large a packet");
  if (size > longest_list && !mode_.binary && destination_ == Destination::process) {
    refuse_list();
    return 0U;
  }
  if (size == in_hand || destination_ == Destination::nowhere) {
    deliver(piece->bytes, nullptr);
    if (const auto consumed = connection_.consume(in_hand); !consumed) return consumed.error();
    return in_hand;
  }
  partial_.reset(driver_alloc_binary(size));
  if (!partial_) return hawser::Error(hawser::Errc::out_of_memory, "no memory for a packet");
  unfilled_ = {partial_->orig_bytes, size};
  return continue_packet(deadline);
}

hawser::Result<std::size_t> Inbox::continue_packet(hawser::Deadline deadline) {
  const auto piece =
      connection_.receive_some(unfilled_.first(std::min(unfilled_.size(), Effort::limit)), deadline);
  if (!piece) return piece.error();
  unfilled_ = unfilled_.after(piece->bytes.size());
  if (piece->remaining == 0) {
    deliver({partial_->orig_bytes, static_cast<std::size_t>(partial_->orig_size)}, partial_.get());
    partial_.reset();
  }
  return piece->bytes.size();
}

/// The packet stays where it is, for when the socket takes binaries.
void Inbox::refuse_list() {
  if (caller_.waiting()) return caller_.refuse("emsgsize");
  mode_.active = Mode::Active::no;
  mail(port_, driver_connected(port_),
       {{ERL_DRV_ATOM, make_atom("tcp_error"), ERL_DRV_PORT, driver_mk_port(port_), ERL_DRV_ATOM,
         make_atom("emsgsize"), ERL_DRV_TUPLE, 3}});
}

void Inbox::deliver(hawser::ConstBytes bytes, ErlDrvBinary* holder) {
  received_.add(bytes.size());
  if (destination_ == Destination::nowhere) return;
  if (distributing()) {
    if (holder != nullptr) {
      driver_output_binary(port_, nullptr, 0, holder, 0, bytes.size());
    } else if (!bytes.empty()) {
      // The runtime parses it in the ring, where the peer could change it. A connected node is trusted
      // anyway.
      driver_output(port_, const_cast<char*>(reinterpret_cast<const char*>(bytes.data())), bytes.size());
    }
  } else if (bytes.empty()) {
    give({mode_.binary ? ERL_DRV_BUF2BINARY : ERL_DRV_STRING, word(""), 0});
  } else if (mode_.binary && holder != nullptr) {
    give({ERL_DRV_BINARY, word(holder), bytes.size(), 0});
  } else if (holder != nullptr && caller_.waiting()) {
    // The caller makes the list, since it can yield while it does and we cannot.
    give({ERL_DRV_BINARY, word(holder), bytes.size(), 0, ERL_DRV_TUPLE, 1});
  } else {
    give({mode_.binary ? ERL_DRV_BUF2BINARY : ERL_DRV_STRING, word(bytes.data()), bytes.size()});
  }
}

void Inbox::give(Term data) {
  static const ErlDrvTermData tag = make_atom("data");
  if (caller_.waiting()) return caller_.succeed(data);
  mail(
      port_, driver_connected(port_),
      {{ERL_DRV_PORT, driver_mk_port(port_), ERL_DRV_ATOM, tag}, data, {ERL_DRV_TUPLE, 2, ERL_DRV_TUPLE, 2}});
  if (mode_.spend()) tell_owner("tcp_passive");
}

void Inbox::end(const hawser::Error& cause) {
  if (std::exchange(ended_, true) || destination_ == Destination::nowhere) return;
  caller_.fail(cause);
  if (distributing() || mode_.active != Mode::Active::no) tell_owner("tcp_closed");
}

void Inbox::tell_owner(const char* tag) {
  mail(port_, driver_connected(port_),
       {{ERL_DRV_ATOM, make_atom(tag), ERL_DRV_PORT, driver_mk_port(port_), ERL_DRV_TUPLE, 2}});
}

}  // namespace rdma_drv
