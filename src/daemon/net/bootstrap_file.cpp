#include "daemon/net/bootstrap_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene::net {

BootstrapFile::BootstrapFile(const Bootstrap& bootstrap) {
  const char* home = getenv("HOME");
  if (home == nullptr || *home != '/') fail("HOME names no folder for the bootstrap file");
  path_ = fmt::format("{}/.convene-bootstrap-{}", home, to_hex(random_bytes(8)));
  const Fd file(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
  if (!file) fail_errno("cannot make " + printable(path_));
  if (!write_all(file.get(), bootstrap.to_line())) {
    const std::string reason = describe_errno(errno);
    unlink(path_.c_str());
    fail("cannot write {}: {}", printable(path_), reason);
  }
}

BootstrapFile::~BootstrapFile() {
  unlink(path_.c_str());
}

Bootstrap take_bootstrap_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat facts {};
  if (!file || fstat(file.get(), &facts) != 0) fail_errno("cannot read " + printable(path));
  // Whoever writes the line chooses the tree, and so what this daemon runs.
  if (!S_ISREG(facts.st_mode) || facts.st_uid != geteuid() ||
      (facts.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    fail("{} must be a file of this user that no other can read or write", printable(path));
  }
  const std::optional<Bootstrap> bootstrap = await_bootstrap(file.get(), 0);
  if (!bootstrap) fail("{} holds no bootstrap line", printable(path));
  unlink(path.c_str());
  return *bootstrap;
}

}  // namespace convene::net
