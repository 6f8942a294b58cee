// How convene lives inside a Slurm job. See docs/reference/slurm.md.
#pragma once

#include <sys/signalfd.h>

#include <string>
#include <vector>

namespace convene {

// Starts one copy of whatever follows these words on each of `hosts`, which share the job's CPUs
// there with any other step. All of them get the same standard input, which must be a file if the
// hosts span the components of a heterogeneous job.
std::vector<std::string> srun_command(const std::vector<std::string>& hosts);
// This process's environment, less what would reshape that step or its output.
std::vector<std::string> srun_environment();
// This process's environment, less what would filter or reformat the answer of squeue.
std::vector<std::string> squeue_environment();

bool is_from_slurm(const signalfd_siginfo& signal);

}  // namespace convene
