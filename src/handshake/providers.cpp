#include "handshake/providers.hpp"

#include <array>

#include "link/rdma/provider.hpp"
#include "link/shm/provider.hpp"
#include "link/tcp/provider.hpp"

namespace hawser::handshake {

std::span<const link::Provider* const> providers() {
  static constexpr std::array all{&link::shm::provider, &link::rdma::provider, &link::tcp::provider};
  return all;
}

}  // namespace hawser::handshake
