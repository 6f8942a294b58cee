// The daemon's command line.
#pragma once

#include <span>
#include <string>

namespace convene::app {

struct Options {
  enum class Mode { unknown, root, join, help, version } mode = Mode::unknown;
  std::string name;
};

extern const char* const kUsage;

// The log level and the place of the run directory take effect at once.
Options parse_options(std::span<char*> words);

}  // namespace convene::app
