// This command's directory, for daemons and ranks that start elsewhere.
#pragma once

#include <string>

namespace convene {

// By the shell's name for it, because links and automounts may lead elsewhere on other hosts.
std::string working_directory();

std::string absolute_path(const std::string& path);

}  // namespace convene
