#include "common/os/close_range.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene {

bool has_close_range() {
  static const bool has = syscall(kCloseRangeCall, ~0U, ~0U, 0) == 0;
  return has;
}

void close_descriptors_from(int first) {
  if (syscall(kCloseRangeCall, first, ~0U, 0) == 0) return;
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const int fd = parse_number<int>(name).value_or(-1);
    if (fd >= first) close(fd);
  }
}

}  // namespace convene
