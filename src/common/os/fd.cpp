#include "common/os/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/error.h"

namespace convene {
namespace {

// Whether to try again, after waiting if the descriptor is non-blocking.
bool may_retry(int fd, short events) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd wanted{fd, events, 0};
  return poll(&wanted, 1, -1) >= 0 || errno == EINTR;
}

}  // namespace

void Fd::reset(int number) {
  if (number_ >= 0) {
    const int saved = errno;
    close(number_);
    errno = saved;
  }
  number_ = number;
}

Pipe make_pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    fail_errno("cannot make a socket pair");
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd memory_file_of(std::string_view content) {
  Fd file(memfd_create("convene", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), content)) fail_errno("cannot make a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

void set_nonblocking(int fd) {
  fcntl(fd, F_SETFL, O_NONBLOCK);
}

void occupy_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    // Output to a closed descriptor must still fail, not vanish.
    const int mode = fd == STDOUT_FILENO ? O_RDONLY : O_RDWR;
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", mode) != fd) fail_errno("/dev/null");
  }
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (!may_retry(fd, POLLOUT)) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> read_all(int fd, std::size_t limit) {
  std::string bytes;
  char chunk[16384];
  while (bytes.size() < limit) {
    const ssize_t got = read(fd, chunk, std::min(sizeof chunk, limit - bytes.size()));
    if (got == 0) break;
    if (got > 0) {
      bytes.append(chunk, got);
    } else if (!may_retry(fd, POLLIN)) {
      return std::nullopt;
    }
  }
  return bytes;
}

std::optional<std::string> read_file(const std::string& path, std::size_t limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  return read_all(file.get(), limit);
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  return names;
}

bool make_directories(const std::string& path, unsigned mode) {
  if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return true;
  const std::size_t slash = path.rfind('/');
  if (errno != ENOENT || slash == 0 || slash == std::string::npos) return false;
  return make_directories(path.substr(0, slash), mode) &&
         (mkdir(path.c_str(), mode) == 0 || errno == EEXIST);
}

void remove_tree(const std::string& path) {
  if (unlink(path.c_str()) == 0 || errno != EISDIR) return;
  for (const std::string& name : list_directory(path)) remove_tree(path + '/' + name);
  rmdir(path.c_str());
}

}  // namespace convene
