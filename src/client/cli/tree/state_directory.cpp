#include "client/cli/tree/state_directory.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "common/os/fd.h"

namespace convene {

// The XDG specification has relative paths ignored.
std::string state_directory() {
  const char* state = getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return std::string(state) + "/convene";
  const char* home = getenv("HOME");
  return home != nullptr && *home == '/' ? std::string(home) + "/.local/state/convene" : "";
}

bool replace_file(const std::string& path, std::string_view content) {
  const std::string draft = path + ".new" + std::to_string(getpid());
  Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (file && write_all(file.get(), content) && close(file.release()) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return true;
  }
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  return false;
}

void do_unless_it_hangs(std::function<void()> work) try {
  constexpr int kPatience = 2000;
  Pipe done = make_pipe();
  std::thread([work = std::move(work), end = std::move(done.writer)] { work(); }).detach();
  pollfd closed{done.reader.get(), POLLIN, 0};
  poll(&closed, 1, kPatience);
} catch (const std::exception&) {
  return;  // there is no thread or descriptor to be had
}

}  // namespace convene
