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
};

// It reads the program's file, so may block.
Linkage linkage_of(const Command& command);

}  // namespace convene::exec
