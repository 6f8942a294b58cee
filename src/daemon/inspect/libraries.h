// What a frame means, by the library and the function that it is in.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace convene::inspect {

enum class Role : std::uint8_t {
  program,
  system,         // the C library, language run times and transports
  openmp,         // a thread that is in here waits for the process's other threads
  gpu,            // and in here, for its GPU
  communication,  // MPI and the like
};

Role role_of_library(std::string_view file);
bool is_c_library(std::string_view file);

// A function of the interface of MPI, PMIx, PMI, OpenSHMEM, NCCL or libconvene.
bool is_entry_point(std::string_view function);
// "MPI_Recv" for "PMPI_Recv" and for Fortran's "mpi_recv_".
std::string standard_name(std::string_view entry_point);
// It returns at once whether or not anything has come, as MPI_Test does.
bool is_poll(std::string_view standard_name);
// It never needs another rank, as MPI_Wtime does not.
bool is_local(std::string_view standard_name);
// Where the threads of a pool sleep when they have no work.
bool is_wait_for_work(std::string_view function);

}  // namespace convene::inspect
