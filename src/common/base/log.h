#pragma once

#include <fmt/core.h>

#include <optional>

namespace convene {

enum class LogLevel { error, warn, info, debug };

inline LogLevel log_level = LogLevel::error;

std::optional<LogLevel> parse_log_level(std::string_view name);
const char* name_of(LogLevel level);
void write_log_line(LogLevel level, std::string_view text);

template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  if (level <= log_level) write_log_line(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace convene
