#include "link/shm/doorbell.hpp"

#include <sys/socket.h>

#include <array>

namespace hawser::link::shm {

// A party is rung once for each arming, and arming empties the socket, so it never fills.
void Doorbell::ring(Party party) const { send(socket_.get(), &party, sizeof party, MSG_NOSIGNAL); }

void Doorbell::answer(Party listener) {
  std::array<Party, 8> parties{};
  std::array<iovec, parties.size()> parts{};
  std::array<mmsghdr, parties.size()> messages{};
  for (std::size_t index = 0; index < parties.size(); ++index) {
    parts[index] = {&parties[index], sizeof(Party)};
    messages[index].msg_hdr.msg_iov = &parts[index];
    messages[index].msg_hdr.msg_iovlen = 1;
  }
  const int count = recvmmsg(socket_.get(), messages.data(), messages.size(), 0, nullptr);
  bool gone = count == 0 || (count < 0 && errno != EAGAIN);
  for (int index = 0; index < count && !gone; ++index) {
    gone = messages[index].msg_len == 0;
    if (!gone && parties[index] != listener) host_->notify(std::min(parties[index], Party::control));
  }
  if (gone) host_->fail({Errc::connection_reset, "the peer aborted the connection, or its process ended"});
}

void Doorbell::shut() const { shutdown(socket_.get(), SHUT_RDWR); }

void Doorbell::report_violation(const char* what) const {
  host_->fail({Errc::protocol, std::string("the peer wrote ") + what + " into shared memory"});
}

}  // namespace hawser::link::shm
