#pragma once

namespace hawser::os {

/// The lowest descriptor that may be ours. Below it, a program's output would land in our files and sockets.
inline constexpr int first_own_descriptor = 3;

/// While one exists, those of descriptors 0 to 2 that the program has closed are taken by placeholders, so
/// nothing that is opened gets their numbers. A placeholder refuses reads and writes as a closed one does.
/// It needs `delay_fork`.
class StandardDescriptorGuard {
 public:
  StandardDescriptorGuard();
  StandardDescriptorGuard(const StandardDescriptorGuard&) = delete;
  ~StandardDescriptorGuard();
};

}  // namespace hawser::os
