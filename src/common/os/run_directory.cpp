#include "common/os/run_directory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

std::string own_prefix() {
  return fmt::format("convene-{}-", geteuid());
}

Fd unix_socket(const std::string& path, int flags, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    // An address has little room, but any directory has a short name while it is open.
    const std::size_t slash = path.rfind('/');
    errno = ENAMETOOLONG;
    if (slash == std::string::npos || path.size() - slash > sizeof address.sun_path / 2) return {};
    const Fd directory(open(path.substr(0, slash).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!directory) return {};
    return unix_socket(fmt::format("/proc/self/fd/{}{}", directory.get(), path.substr(slash)),
                       flags, attach);
  }
  path.copy(address.sun_path, path.size());
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (fd && attach(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return {};
  return fd;
}

}  // namespace

std::string run_directory_base() {
  const char* chosen = getenv("CONVENE_TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
}

std::string new_run_directory_path(std::string_view tree_id, HostIndex host) {
  return fmt::format("{}/{}{}-{}-{}", run_directory_base(), own_prefix(), tree_id, host,
                     to_hex(random_bytes(6)));
}

std::vector<std::string> list_run_directories() {
  const std::string base = run_directory_base();
  const std::string prefix = own_prefix();
  std::vector<std::string> paths;
  for (const std::string& name : list_directory(base)) {
    if (!name.starts_with(prefix)) continue;
    std::string path = fmt::format("{}/{}", base, name);
    struct stat facts {};
    if (lstat(path.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid()) {
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

Fd listen_on_unix_socket(const std::string& path) {
  Fd fd = unix_socket(path, SOCK_NONBLOCK, bind);
  if (fd && listen(fd.get(), SOMAXCONN) != 0) return {};
  return fd;
}

Fd connect_to_unix_socket(const std::string& path, int flags) {
  return unix_socket(path, flags, connect);
}

}  // namespace convene
