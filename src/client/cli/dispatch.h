#pragma once

#include <span>
#include <string>

#include "client/cli/options/options.h"

namespace convene {

std::span<const Command* const> all_commands();

// Runs what `words` (argv, with the program's name first) ask for, and gives the exit status.
int dispatch(std::span<const std::string> words);

}  // namespace convene
