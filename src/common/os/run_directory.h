// Each daemon has a private directory, BASE/convene-UID-TREE-HOST-RANDOM, that holds its socket.
// Another user can learn the tree's id on one host, but still cannot plant the next host's.
#pragma once

#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene {

// $CONVENE_TMPDIR, else /dev/shm, else /tmp.
std::string run_directory_base();
std::string new_run_directory_path(std::string_view tree_id, HostIndex host);
// This user's run directories on this host, whether or not their daemons live.
std::vector<std::string> list_run_directories();
inline std::string socket_path_in(const std::string& run_directory) {
  return run_directory + "/socket";
}
// The file that lists the CPUs which a job is bound to, for other jobs to keep off.
inline constexpr char kCpuClaimPrefix[] = "cpus-";
inline std::string cpu_claim_path_in(const std::string& run_directory, JobNumber job) {
  return run_directory + '/' + kCpuClaimPrefix + std::to_string(job);
}

// These two leave errno set when they give no descriptor. `flags` may be SOCK_NONBLOCK.
Fd listen_on_unix_socket(const std::string& path);
Fd connect_to_unix_socket(const std::string& path, int flags = 0);

}  // namespace convene
