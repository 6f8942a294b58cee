// The daemon's command line.
#pragma once

#include <span>
#include <string>

namespace convene::app {

struct Options {
  enum class Mode { unknown, root, join, send, help, version } mode = Mode::unknown;
  std::string name;
  std::string bootstrap_file;
  std::string expected_version;  // given only by a parent, which can try another way
  std::string copy_of;
};

extern const char* const kUsage;

// The log level, the working directory and the place of the run directory take effect at once.
Options parse_options(std::span<char*> words);

}  // namespace convene::app
