// The shell commands that run on a host before any part of convene does. Whatever the login shell
// is, they are run by /bin/sh, and they need only what coreutils and BusyBox both have.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace convene::travel {

// Runs the line of its input that starts with `tag`, and no other: a start-up file may have read
// past that line, and what follows is not shell.
std::vector<std::string> command_to_receive(const std::string& tag);

struct Delivery {
  std::string tag;
  std::vector<std::string> command;  // as it would run where convene is installed
  std::vector<std::pair<std::string, std::uint64_t>> daemon_files;  // names, and sizes in blocks
  std::uint64_t total_size = 0;
};

// That line. It removes its folder when the daemon has ended, however that came about.
std::string script_to_receive(const Delivery& delivery);

}  // namespace convene::travel
