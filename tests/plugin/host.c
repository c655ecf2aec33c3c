/* Loads, uses and unloads a plug-in again and again. That must neither crash nor pile up threads. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int count_threads(void) {
  DIR* const tasks = opendir("/proc/self/task");
  int count = 0;
  for (const struct dirent* entry = NULL; (entry = readdir(tasks)) != NULL;) count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static int fail(const char* what) { return fprintf(stderr, "%s\n", what), 1; }

int main(int count, char** words) {
  if (count != 2) return fail("usage: plugin-host PLUGIN");
  for (int round = 0; round < 50; ++round) {
    void* const plugin = dlopen(words[1], RTLD_NOW);
    if (plugin == NULL) return fail(dlerror());
    bool (*exchange)(void) = NULL;
    *(void**)&exchange = dlsym(plugin, "exchange_a_message");
    if (!exchange()) return fail("the message did not arrive");
    dlclose(plugin);
  }
  if (fork() == 0) _exit(0);
  int status = -1;
  wait(&status);
  if (status != 0) return fail("a child did not start");
  /* This one, the service thread, and one that may still be enrolling for barriers. */
  return count_threads() <= 3 ? 0 : fail("threads have piled up");
}
