#include "client/traffic/ranks/live_line.h"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene::traffic {
namespace {

constexpr Millis kRedrawInterval = 200;
constexpr Millis kLogInterval = 1000;
constexpr std::string_view kErase = "\r\033[K";

// Two streams may overtake each other on the way to one terminal, so the line takes the report's.
int terminal() {
  return isatty(STDOUT_FILENO) != 0 ? STDOUT_FILENO : STDERR_FILENO;
}

}  // namespace

bool LiveLine::is_due() const {
  return (display_.live_line || display_.live_log) && monotonic_millis() >= due_;
}

void LiveLine::show(std::string_view text) {
  if (!is_due()) return;
  drawn_ = display_.live_line;
  due_ = monotonic_millis() + (drawn_ ? kRedrawInterval : kLogInterval);
  if (drawn_) {
    write_all(terminal(), fmt::format("{}{}", kErase, text.substr(0, display_.columns - 1)));
  } else {
    write_all(STDERR_FILENO, fmt::format("convene: {}\n", text));
  }
}

void LiveLine::clear() {
  if (std::exchange(drawn_, false)) write_all(terminal(), kErase);
}

}  // namespace convene::traffic
