#include "link/shm/provider.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "link/shm/shm_link.hpp"
#include "os/local_socket.hpp"
#include "os/network.hpp"
#include "os/random.hpp"
#include "os/try.hpp"

// The client listens on a Unix socket with a random name. The server connects to it and sends the token and
// the memory, so a listener keeps nothing open for clients that have not asked.

namespace hawser::link::shm {
namespace {

enum class Tag : std::uint8_t { boot = 1, network = 2, window = 3, name = 4 };

constexpr std::size_t name_size = 16;

std::uint64_t network_namespace() {
  struct stat status {};
  return stat("/proc/thread-self/ns/net", &status) == 0 ? status.st_ino : 0;
}

std::string socket_name(std::string_view random) {
  std::string name = "hawser-";
  for (const char byte : random) name += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return name;
}

class ShmSetup final : public Setup {
 public:
  ShmSetup(const Meeting& meeting, Segment::Windows windows, SetupHost& host)
      : meeting_(meeting), windows_(windows), host_(host) {}

  Result<void> invite() {
    HAWSER_LET(name, os::random_bytes(name_size));
    HAWSER_LET(listener, os::listen_locally(socket_name(name)));
    listener_ = std::move(listener);
    host_.send(os::Fields().add_text(Tag::name, name));
    return {};
  }

  void receive(const os::Fields& step) override {
    if (segment_) return;
    const auto outcome = meeting_.is_client ? collect() : deliver(step.text(Tag::name).value_or(""));
    if (outcome) return host_.ready();
    host_.give_up(outcome.error());
  }

  std::unique_ptr<Link> take(os::Descriptor /*hello_socket*/) override {
    return std::make_unique<ShmLink>(std::move(*segment_), std::move(socket_), meeting_.is_client,
                                     meeting_.settings.domain != nullptr);
  }

 private:
  Result<void> deliver(const std::string& name) {
    if (name.size() != name_size) return Error(Errc::protocol, "the peer named no Unix socket");
    HAWSER_LET(socket, os::connect_locally(socket_name(name)));
    HAWSER_LET(file, Segment::create_file(windows_));
    HAWSER_TRY(os::send_parcel(socket, meeting_.token, file.get()));
    HAWSER_TRY(keep(file, std::move(socket)));
    host_.send({});
    return {};
  }

  // Any local process can see the name and connect, so only the one with the token counts.
  Result<void> collect() {
    for (int callers = 0; callers < 64; ++callers) {
      auto socket = os::accept_locally(listener_);
      if (socket.is(Errc::would_block)) break;
      HAWSER_TRY(socket);
      os::Parcels parcels;
      const auto received = parcels.receive(*socket);
      const os::Parcel* parcel = received.data();
      if (received.empty() || parcel->bytes != meeting_.token) continue;
      if (!parcel->file) {
        return Error(std::errc::too_many_files_open, "no descriptor is free for the memory; see ulimit -n");
      }
      return keep(parcel->file, std::move(*socket));
    }
    return Error(Errc::protocol, "the peer's memory did not arrive");
  }

  Result<void> keep(const os::Descriptor& file, os::Descriptor socket) {
    HAWSER_LET(segment, Segment::map(file, windows_));
    segment_ = std::move(segment);
    socket_ = std::move(socket);
    return {};
  }

  const Meeting& meeting_;
  Segment::Windows windows_;
  SetupHost& host_;
  os::Descriptor listener_;
  os::Descriptor socket_;
  std::optional<Segment> segment_;
};

Result<os::Fields> describe(const Meeting& meeting) {
  return os::Fields()
      .add_text(Tag::boot, os::boot_id())
      .add_number(Tag::network, network_namespace())
      .add_number(Tag::window, meeting.settings.window.value_or(default_window));
}

Result<std::unique_ptr<Setup>> start(const Meeting& meeting, const os::Fields& peer, SetupHost& host) {
  // Without /proc an end does not know where it is, and trying will tell.
  const auto differ = [](const auto& ours, const auto& theirs) {
    using Value = std::remove_cvref_t<decltype(ours)>;
    return ours != Value() && theirs.value_or(Value()) != Value() && ours != theirs;
  };
  if (differ(os::boot_id(), peer.text(Tag::boot)))
    return Error(Errc::no_transport, "the peer is on another host");
  if (differ(network_namespace(), peer.number(Tag::network))) {
    return Error(Errc::no_transport, "the peer is in another network namespace");
  }
  const std::size_t ours = meeting.settings.window.value_or(default_window);
  const std::size_t theirs = peer.number(Tag::window).value_or(0);
  if (theirs < min_window || theirs > max_window)
    return Error(Errc::protocol, "the peer's window is out of range");
  auto setup = std::make_unique<ShmSetup>(
      meeting, meeting.is_client ? Segment::Windows{ours, theirs} : Segment::Windows{theirs, ours}, host);
  if (meeting.is_client) HAWSER_TRY(setup->invite());
  return setup;
}

}  // namespace

const Provider provider{Transport::shm, describe, start};

}  // namespace hawser::link::shm
