#include "os/memory_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/try.hpp"

namespace hawser::os {

Result<Descriptor> create_memory_file(const char* label, std::size_t size, bool huge_pages) {
  HAWSER_LET(file, Descriptor::open("cannot create shared memory", [&] {
               return memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING | (huge_pages ? MFD_HUGETLB : 0));
             }));
  struct statfs kind {};
  fstatfs(file.get(), &kind);
  const auto page = static_cast<std::size_t>(std::max<long>(kind.f_bsize, 1));
  size = (size + page - 1) / page * page;
  // Growing past this limit raises SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    return Error(std::errc::file_too_large, "shared memory needs a higher limit on file size (ulimit -f)");
  }
  if (ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return Error::from_errno("cannot size shared memory");
  }
  // A peer that receives it may hold it as descriptor 2 for an instant. At its sealed end, no write can land.
  lseek(file.get(), 0, SEEK_END);
  return std::move(file);
}

bool has_ordinary_pages(const Descriptor& file) {
  struct statfs kind {};
  return fstatfs(file.get(), &kind) == 0 && kind.f_type == TMPFS_MAGIC;
}

std::size_t sealed_size(const Descriptor& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &status) != 0) return 0;
  return static_cast<std::size_t>(status.st_size);
}

}  // namespace hawser::os
