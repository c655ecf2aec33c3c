#include "link/rdma/provider.hpp"

#include "link/rdma/steps.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

Result<os::Fields> describe(const Meeting& meeting) {
  HAWSER_LET(description, Description::of(meeting.settings));
  return description.encode();
}

Result<std::unique_ptr<Setup>> start(const Meeting& meeting, const os::Fields& peer_description,
                                     SetupHost& host) {
  if (meeting.is_client) return start_client(meeting, Description::decode(peer_description), host);
  return start_server(meeting, host);
}

}  // namespace

const Provider provider{Transport::rdma, describe, start};

}  // namespace hawser::link::rdma
