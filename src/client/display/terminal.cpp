#include "client/display/terminal.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace convene {

bool is_capable_terminal(int fd) {
  const char* kind = getenv("TERM");
  return (kind == nullptr || std::string_view(kind) != "dumb") && isatty(fd) != 0;
}

bool is_in_background_of(int fd) {
  const pid_t foreground = tcgetpgrp(fd);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace convene
