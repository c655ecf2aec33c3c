#include "link/tcp/provider.hpp"

#include "link/tcp/tcp_link.hpp"
#include "os/try.hpp"

namespace hawser::link::tcp {
namespace {

enum class Tag : std::uint16_t { window = 1, largest_window = 2, keepalive = 3 };

constexpr std::size_t largest_default_window = 8 << 20;

WindowRange window_of(const Settings& settings) {
  return {settings.window.value_or(default_window), settings.window.value_or(largest_default_window)};
}

class TcpSetup final : public Setup {
 public:
  TcpSetup(const Terms& terms, LinkMemory memory) : terms_(terms), memory_(std::move(memory)) {}

  void receive(const os::Fields& /*step*/) override {}
  std::unique_ptr<Link> take(os::Descriptor socket) override {
    return make_link(std::move(socket), terms_, std::move(memory_));
  }

 private:
  Terms terms_;
  LinkMemory memory_;
};

Result<os::Fields> describe(const Meeting& meeting) {
  const WindowRange window = window_of(meeting.settings);
  return os::Fields()
      .add_number(Tag::window, window.initial)
      .add_number(Tag::largest_window, window.largest)
      .add_number(Tag::keepalive, meeting.settings.keepalive.count());
}

Result<std::unique_ptr<Setup>> start(const Meeting& meeting, const os::Fields& peer, SetupHost& host) {
  const WindowRange peer_window{peer.number(Tag::window).value_or(0),
                                peer.number(Tag::largest_window).value_or(0)};
  if (peer_window.initial < min_window || peer_window.initial > peer_window.largest ||
      peer_window.largest > max_window) {
    return Error(Errc::protocol, "the peer's TCP window is not from 4 KiB to 1 GiB");
  }
  const Terms terms{
      .window = window_of(meeting.settings),
      .peer_window = peer_window,
      .keepalive = meeting.settings.keepalive,
      .peer_keepalive = std::chrono::nanoseconds(peer.number(Tag::keepalive).value_or(0)),
      .direct = meeting.direct,
  };
  HAWSER_LET(memory, LinkMemory::reserve(terms.window));
  host.ready();
  return std::make_unique<TcpSetup>(terms, std::move(memory));
}

}  // namespace

const Provider provider{Transport::tcp, describe, start};

}  // namespace hawser::link::tcp
