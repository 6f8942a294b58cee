#include "client/display/console.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene {

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) fail_errno("cannot write to standard output");
}

void write_error(std::string_view text) {
  write_all(STDERR_FILENO, text);
}

std::string as_own_message(std::string_view message) {
  if (message.ends_with('\n')) message.remove_suffix(1);
  std::string text;
  for (const std::string_view line : split(message, '\n')) {
    text += fmt::format("convene: {}{}\n", text.empty() ? "" : "  ", line);
  }
  return text;
}

void say(std::string_view message) {
  write_error(as_own_message(message));
}

std::string seconds_text(Millis duration) {
  std::string fraction = fmt::format(".{:03}", duration % 1000);
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  return fmt::format("{}{} s", duration / 1000, fraction);
}

}  // namespace convene
