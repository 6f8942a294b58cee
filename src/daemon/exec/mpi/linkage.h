#pragma once

#include "common/os/linked_mpi.h"
#include "daemon/exec/process.h"

namespace convene::exec {

// What follows from the libraries that a program names. Nothing does for a script.
struct Linkage {
  std::optional<LinkedMpi> mpi;
  bool uses_pmix = false;
  // Open MPI takes the host's topology from PMIx, but loads hwloc's plug-ins all the same, and with
  // them libxml2, ICU, X11 and OpenCL. They only find devices, so a host with none can do without.
  bool needs_hwloc_plugins = true;
  bool is_shell_script = false;  // by its first line
};

// It reads the program's file, so may block.
Linkage linkage_of(const Command& command);

// Whether one of the words is a shell, or is called like a shell script.
bool names_a_shell(const std::vector<std::string>& words);

}  // namespace convene::exec
