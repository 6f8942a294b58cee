#include "common/base/log.h"

#include <unistd.h>

#include <climits>
#include <cstdio>

#include "common/base/text.h"

namespace convene {

const char* name_of(LogLevel level) {
  constexpr const char* kNames[] = {"error", "warn", "info", "debug"};
  return kNames[static_cast<int>(level)];
}

std::optional<LogLevel> parse_log_level(std::string_view name) {
  for (const LogLevel level : {LogLevel::error, LogLevel::warn, LogLevel::info, LogLevel::debug}) {
    if (name == name_of(level)) return level;
  }
  return std::nullopt;
}

void write_log_line(LogLevel level, std::string_view text) {
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, sizeof host - 1);
  fprintf(stderr, "convened on %s: %s: %s\n", host, name_of(level), printable(text).c_str());
}

}  // namespace convene
