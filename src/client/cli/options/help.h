#pragma once

#include <string>

#include "client/cli/options/options.h"

namespace convene {

std::string overview(std::span<const Command* const> commands);
// "convene ps [OPTION...]"
std::string synopsis_of(const Command& command);
// Without `everything`, only the common options, so that it fits a screen.
std::string help_of(const Command& command, bool everything);

}  // namespace convene
