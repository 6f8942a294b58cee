// What a command writes for its user.
#pragma once

#include <string>
#include <string_view>

#include "common/base/ids.h"

namespace convene {

// Writes to standard output. Throws if that fails.
void print(std::string_view text);
void write_error(std::string_view text);

// Each line of `message` behind "convene: ", with those after the first indented.
std::string as_own_message(std::string_view message);
// Writes that to standard error.
void say(std::string_view message);

// "15 s", "0.25 s"
std::string seconds_text(Millis duration);

}  // namespace convene
