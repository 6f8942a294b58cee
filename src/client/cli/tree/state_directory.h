// The user's state directory, for the history, logs and the list of trees. It may be full or
// read-only, or on a file server that hangs.
#pragma once

#include <functional>
#include <string>

#include "common/base/ids.h"

namespace convene {

// Empty if there is no home.
std::string state_directory();

// Replaces a private file in one step. Leaves errno set when it fails.
bool replace_file(const std::string& path, std::string_view content);

// Does `work` on a thread of its own, and stops waiting for it after a moment, so that a hung file
// server holds up no job. `work` must own all that it uses.
void do_unless_it_hangs(std::function<void()> work);

}  // namespace convene
