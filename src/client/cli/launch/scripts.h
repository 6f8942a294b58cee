// A few variables help one kind of script and stop another, so the launcher looks at what a program
// will run: its command, the scripts that this names, and the project's own Python modules that
// those import. Nothing is executed, and installed packages are not read.
#pragma once

#include <set>

#include "common/wire/job.h"

namespace convene {

struct Scripts {
  std::string text;      // of the command and all the files, less their comment lines
  bool is_whole = true;  // false if there was more than is worth reading before a launch
  std::set<std::string, std::less<>> commands;  // the words of all but Python's files, less paths
  std::vector<std::string> paths;               // of the files

  bool run(std::string_view program) const { return commands.contains(program); }
  bool mention(std::string_view words) const { return text.find(words) != std::string::npos; }
};

Scripts read_scripts(const wire::Program& program);

}  // namespace convene
