// Finds the files of a command line that are not the same on every host.
#pragma once

#include "client/cli/doctor/subject.h"

namespace convene::doctor {

struct HostFiles {
  std::string host;
  Facts facts;
};

// The findings for each of `hosts`. Each file is held against that of the first host to have it, so
// the launcher's host goes first. Its program counts only if it `runs_ranks`.
std::vector<std::vector<Finding>> compare_files(const Subject& subject,
                                                const std::vector<HostFiles>& hosts,
                                                bool runs_ranks);

}  // namespace convene::doctor
