#include "daemon/exec/mpi/linkage.h"

#include "common/os/devices.h"

namespace convene::exec {

Linkage linkage_of(const Command& command) {
  Linkage linkage;
  bool uses_hwloc_itself = false;
  for (const std::string& library : needed_libraries(find_program(command))) {
    if (!linkage.mpi) linkage.mpi = mpi_of_library(library);
    linkage.uses_pmix |= library.starts_with("libpmix.so");
    uses_hwloc_itself |= library.starts_with("libhwloc.so");
  }
  if (linkage.mpi && linkage.mpi->speaks_pmix) {
    linkage.uses_pmix = true;
    linkage.needs_hwloc_plugins = uses_hwloc_itself || has_fabric_or_gpu();
  }
  return linkage;
}

}  // namespace convene::exec
