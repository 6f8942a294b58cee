// What a command line needs of a host's file system.
#pragma once

#include "client/cli/doctor/findings.h"
#include "client/cli/launch/run_options.h"

namespace convene::doctor {

// One program of the command line.
struct Subject {
  struct File {
    std::string path;
    bool is_script = false;  // or else it is only an argument, which may name a file
  };

  std::string directory;  // empty if the ranks run among shipped copies
  std::string program;    // empty if there is none, or it is shipped
  std::vector<File> files;
  std::vector<Finding> findings;  // about --ship, for which no host has to be asked
};

// One for each program, or an empty one if there is no program. Throws Error as --ship would.
std::vector<Subject> subjects_of(const RunOptions& options);

}  // namespace convene::doctor
