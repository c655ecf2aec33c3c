#include "os/credentials.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "os/descriptor.hpp"

namespace hawser::os {
namespace {

bool shares_namespace(pid_t process, const char* kind) {
  struct stat ours {};
  struct stat theirs {};
  // A kernel that lacks this kind of namespace has the file for nobody.
  if (stat(fmt::format("/proc/self/ns/{}", kind).c_str(), &ours) != 0) return errno == ENOENT;
  return stat(fmt::format("/proc/{}/ns/{}", process, kind).c_str(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/// A /proc that was mounted in another PID namespace gives our ids to other processes.
bool proc_is_ours() {
  std::array<char, 16> self{};
  return readlink("/proc/self", self.data(), self.size() - 1) > 0 && self.data() == std::to_string(getpid());
}

}  // namespace

bool is_same_user(pid_t process) {
  // Every user that our namespace cannot name appears as this one.
  constexpr uid_t unnamed = 65534;
  const uid_t user = geteuid();
  if (user == unnamed || !proc_is_ours() || !shares_namespace(process, "user") ||
      !shares_namespace(process, "pid"))
    return false;
  const std::string path = fmt::format("/proc/{}/status", process);
  const auto file = Descriptor::open(path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); });
  std::array<char, 1024> status{};
  return file && read(file->get(), status.data(), status.size() - 1) > 0 &&
         std::string_view(status.data()).find(fmt::format("\nUid:\t{0}\t{0}\t{0}\t", user)) !=
             std::string_view::npos;
}

}  // namespace hawser::os
