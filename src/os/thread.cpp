#include "os/thread.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <csignal>
#include <thread>

#include "os/mapping.hpp"

namespace hawser::os {
namespace {

// Our threads outlive a dlclose, so whatever holds this code must stay mapped: the shared library, or a
// plug-in with the static one inside. At load time, since a later dlopen could wait for the loader's lock.
[[maybe_unused]] const bool kept_loaded = [] {
  Dl_info symbol{};
  link_map* holder = nullptr;
  return dladdr1(&kept_loaded, &symbol, reinterpret_cast<void**>(&holder), RTLD_DL_LINKMAP) != 0 &&
         *holder->l_name != 0 && dlopen(holder->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr;
}();

std::size_t stack_size() {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  std::size_t size = 0;
  pthread_attr_getstacksize(&defaults, &size);
  pthread_attr_destroy(&defaults);
  return size;
}

}  // namespace

Result<void> start_thread(const char* name, std::function<void()> body) {
  if (const auto room = check_address_space(stack_size()); !room)
    return room.error().within("cannot start a thread");
  // A thread inherits its creator's mask; setting it afterwards would leave a gap.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Result<void> outcome;
  try {
    std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    }).detach();
  } catch (const std::system_error& failure) {
    outcome = Error(Errc::out_of_memory, "cannot start a thread: " + failure.code().message() +
                                             "; raise the limit with ulimit -u or TasksMax");
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return outcome;
}

}  // namespace hawser::os
