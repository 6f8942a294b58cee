#pragma once

#include "client/cli/options/arguments.h"

namespace convene::torchrun {

// Reads a line as torchrun does: '_' may stand for '-', a flag may be cut short, and the variable
// PET_FLAG gives a flag that the line lacks. Throws for a flag that convene cannot honour.
Arguments read_line(const std::vector<std::string>& words);

// A flag's last value. For torchrun an empty one, as from an unset "$VARIABLE", is none.
std::string value_of(const Arguments& line, std::string_view flag, std::string_view otherwise = {});

}  // namespace convene::torchrun
