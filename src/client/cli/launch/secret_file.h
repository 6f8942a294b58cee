#pragma once

#include <string>

namespace convene {

// The secret in a file, without the blanks round it. Throws if it is short, or if others can read
// or change the file.
std::string read_secret_file(const std::string& path);

}  // namespace convene
