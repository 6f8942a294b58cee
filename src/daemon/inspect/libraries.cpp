#include "daemon/inspect/libraries.h"

#include <algorithm>
#include <cctype>

#include "common/base/text.h"

namespace convene::inspect {
namespace {

// `prefixes` has a space between one and the next.
bool starts_with_any(std::string_view name, std::string_view prefixes) {
  return std::ranges::any_of(split(prefixes, ' '),
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool is_c_library(std::string_view file) {
  return starts_with_any(file, "libc.so libc-2 libpthread ld-musl");
}

Role role_of_library(std::string_view file) {
  if (starts_with_any(file,
                      "libmpi. libmpi_ libmpich libmpifort libmpicxx libpmi libconvene "
                      "liboshmem libnccl librccl"))
    return Role::communication;
  if (starts_with_any(file, "libgomp libomp. libiomp")) return Role::openmp;
  if (starts_with_any(file, "libcuda. libcudart libamdhip libhsa-")) return Role::gpu;
  const bool is_system =
      is_c_library(file) ||
      starts_with_any(file,
                      "[vdso ld-linux libm.so libm-2 librt. librt-2 libstdc++ libc++ libgcc_s "
                      "libgfortran libevent libopen- libucs libuct libucp libucm libfabric libpsm "
                      "libibverbs librdmacm libmlx libhwloc mca_");
  return is_system ? Role::system : Role::program;
}

bool is_entry_point(std::string_view function) {
  // Fortran's bindings end in an underscore; a program's own mpi_setup() does not.
  if (starts_with_any(function, "mpi_ pmpi_")) return function.ends_with('_');
  return starts_with_any(function, "MPI_ PMPI_ MPIX_ PMPIX_ PMIx_ PMI_ PMI2_ convene_ shmem_") ||
         (function.starts_with("nccl") && function.size() > 4 && isupper(function[4]) != 0);
}

std::string standard_name(std::string_view entry_point) {
  // The profiling interface has a second name for each function.
  if (starts_with_any(entry_point, "PMPI pmpi")) entry_point.remove_prefix(1);
  const bool is_fortran =
      entry_point.starts_with("mpi_") ||
      (entry_point.starts_with("MPI_") && entry_point.size() > 5 && isupper(entry_point[5]) != 0);
  if (!is_fortran) return std::string(entry_point);
  std::string name = lower_case(entry_point.substr(4, entry_point.find("_f08") - 4));
  name.erase(name.find_last_not_of('_') + 1);
  if (!name.empty()) name[0] = static_cast<char>(toupper(name[0]));
  return "MPI_" + name;
}

bool is_poll(std::string_view standard_name) {
  return starts_with_any(standard_name,
                         "MPI_Test MPI_Iprobe MPI_Improbe MPI_Win_test MPI_Win_sync "
                         "MPI_Request_get_status");
}

bool is_local(std::string_view standard_name) {
  return starts_with_any(standard_name,
                         "MPI_Wti MPI_Comm_rank MPI_Comm_size MPI_Pack MPI_Unpack MPI_Type_ "
                         "MPI_Reduce_local");
}

bool is_wait_for_work(std::string_view function) {
  constexpr std::string_view kParts[] = {"cond_",  "condition_variable", "sem_",   "epoll_",
                                         "accept", "pthread_barrier",    "sigwait"};
  return function == "syscall" || std::ranges::any_of(kParts, [&](std::string_view part) {
           return function.find(part) != std::string_view::npos;
         });
}

}  // namespace convene::inspect
