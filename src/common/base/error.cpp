#include "common/base/error.h"

#include <sys/resource.h>

#include <cstring>

namespace convene {
namespace {

std::string limit_of(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(limit.rlim_cur);
}

}  // namespace

std::string describe_errno(int number) {
  char scratch[128];
  std::string text = strerror_r(number, scratch, sizeof scratch);
  switch (number) {
    case EMFILE:
      return fmt::format("{} (the limit on descriptors, `ulimit -n`, is {})", text,
                         limit_of(RLIMIT_NOFILE));
    case ENFILE:
      return text + " (see the limit fs.file-max)";
    case EAGAIN:
      return fmt::format(
          "{} (the limit on processes, `ulimit -u`, is {}; a cgroup may set pids.max)", text,
          limit_of(RLIMIT_NPROC));
    default:
      return text;
  }
}

void fail_errno(std::string_view what) {
  fail("{}: {}", what, describe_errno(errno));
}

}  // namespace convene
