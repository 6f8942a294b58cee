#include "client/cli/streams/output_options.h"

#include <fmt/core.h>

#include <ctime>

namespace convene {
namespace {

std::string time_stamp(Millis time) {
  const std::time_t seconds = time / 1000;
  std::tm local{};
  char text[32] = "";
  if (localtime_r(&seconds, &local) != nullptr) strftime(text, sizeof text, "%FT%T", &local);
  return fmt::format("{}.{:03}", text, time % 1000);
}

std::string value_of_field(char letter, const OutputOrigin& origin) {
  switch (letter) {
    case 'r':
      return origin.rank;
    case 's':
      return origin.stream == wire::Stream::out ? "stdout" : "stderr";
    case 'h':
      return std::string(origin.host);
    case 'p':
      return std::to_string(origin.host_index);
    case 'g':
      return std::to_string(origin.job_in_run);
    case 'j':
      return std::to_string(origin.job_in_run + 1);
    case 'l':
      return std::to_string(origin.local_rank);
    case 'a':
      return std::to_string(origin.attempt);
    case 't':
      return origin.time != 0 ? time_stamp(origin.time) : "%t";
    case '%':
      return "%";
    default:
      return {'%', letter};
  }
}

}  // namespace

std::string fill_pattern(std::string_view pattern, const OutputOrigin& origin) {
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '%' && i + 1 < pattern.size()) {
      text += value_of_field(pattern[++i], origin);
    } else {
      text += pattern[i];
    }
  }
  return text;
}

}  // namespace convene
