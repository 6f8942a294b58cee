#pragma once

#include <string>

#include "common/base/ids.h"

namespace convene {

// The secret in a file, without the blanks round it. Throws if it is short, or if others can read
// or change the file.
std::string read_secret_file(const std::string& path, Millis patience_for_pipe);

}  // namespace convene
