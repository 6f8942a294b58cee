// The info keys of MPI_Comm_spawn, turned into the daemon's request. The PMI front end and
// convene-pmix both come here, with the keys under the names that MPI programs give them.
// docs/reference/mpi.md has the table.
#pragma once

#include "common/wire/rank_messages.h"

namespace convene {

struct SpawnRequest {
  using Info = std::vector<std::pair<std::string, std::string>>;

  wire::Spawn spawn;
  std::vector<Info> info;  // for each of the spawn's programs
  std::string directory;   // the caller's job's, in which a relative hostfile lies
  std::string path;        // the caller's PATH

  // Whether apply_info() reads a file, and so may block.
  bool names_a_file() const;
  // Changes `spawn` as `info` says. Throws Error, naming the key, for one that cannot be honoured.
  void apply_info();
};

// Lines for the caller's standard error, since MPI libraries pass on neither.
std::string spawn_failure_text(std::string_view why);
std::string ignored_key_text(std::string_view key);

}  // namespace convene
