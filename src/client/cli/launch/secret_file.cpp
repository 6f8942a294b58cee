#include "client/cli/launch/secret_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/system.h"
#include "common/os/text_file.h"

namespace convene {
namespace {

constexpr std::size_t kShortestSecret = 16;
constexpr std::size_t kLongestSecret = 64 * 1024;
constexpr std::string_view kHowToMakeSecret =
    "make one with: (umask 077; head -c 32 /dev/urandom | base64 >FILE)";

// Kubernetes cannot give a Secret's file to a user. It leaves it root's, and lets the pod's fsGroup
// read it. Only root can make such a file, so it is never a user's slip.
bool is_given_to_own_group(const struct stat& file) {
  return file.st_uid == 0 && (file.st_mode & 0777) == 0440 &&
         (file.st_gid == getegid() || group_member(file.st_gid) != 0);
}

void check_privacy(const struct stat& file, const std::string& path) {
  if (file.st_uid != geteuid() && file.st_uid != 0)
    fail("the secret file {} belongs to another user", printable(path));
  if ((file.st_mode & 0066) == 0 || is_given_to_own_group(file)) return;
  fail(
      "others can {} the secret file {} (its mode is {:04o})\n"
      "run `chmod 600` on it; in Kubernetes, give the volume defaultMode 0400",
      (file.st_mode & 0044) != 0 ? "read" : "change", printable(path), file.st_mode & 0777);
}

// Text counts the same however an editor saved it. Any other bytes count as they are.
std::string secret_in(const std::string& bytes) try {
  return std::string(trim(clean_text(bytes)));
} catch (const Error&) {
  return bytes;
}

// A pipe may have no writer, or one that never finishes.
std::string read_secret(const Fd& file, const Deadline& deadline, const std::string& problem) {
  std::string bytes;
  while (bytes.size() <= kLongestSecret) {
    pollfd input{file.get(), POLLIN, 0};
    if (poll(&input, 1, deadline.remaining()) == 0) fail("{}: its writer took too long", problem);
    char chunk[4096];
    const ssize_t got = read(file.get(), chunk, sizeof chunk);
    if (got == 0) break;
    if (got > 0) bytes.append(chunk, got);
    if (got < 0 && errno != EAGAIN && errno != EINTR) fail_errno(problem);
  }
  return bytes;
}

}  // namespace

std::string read_secret_file(const std::string& path, Millis patience_for_pipe) {
  if (path.empty())
    fail("--rendezvous needs --secret-file, with the same secret on every host\n{}",
         kHowToMakeSecret);
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
  struct stat facts {};
  const std::string problem = "cannot read the secret file " + printable(path);
  if (!file || fstat(file.get(), &facts) != 0) fail_errno(problem);
  if (!S_ISREG(facts.st_mode) && !S_ISFIFO(facts.st_mode)) fail("{}: it is not a file", problem);
  check_privacy(facts, path);
  const std::string bytes = read_secret(file, Deadline(patience_for_pipe), problem);
  if (bytes.size() > kLongestSecret) fail("{}: it is longer than 64 KiB", problem);
  std::string secret = secret_in(bytes);
  if (secret.size() < kShortestSecret) {
    fail("the secret in {} is too short: it has {}, and needs {}\n{}", printable(path),
         counted(secret.size(), "byte"), kShortestSecret, kHowToMakeSecret);
  }
  return secret;
}

}  // namespace convene
