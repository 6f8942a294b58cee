#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace convene {

struct LinkedMpi {
  std::string library;      // "libmpi.so.40"
  std::string_view family;  // "Open MPI", "MPICH or Intel MPI" and so on
  bool speaks_pmix;         // else PMI, through the descriptor in PMI_FD
};

// The MPI that a shared library's file name, without its directory, belongs to.
std::optional<LinkedMpi> mpi_of_library(std::string_view name);

// The shared libraries that an ELF program names itself, found with a few small reads and without
// running it. None for a script, a static program, or a file that cannot be read.
std::vector<std::string> needed_libraries(const std::string& path);

}  // namespace convene
