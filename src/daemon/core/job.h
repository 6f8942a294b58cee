#pragma once

#include "common/wire/tree_messages.h"
#include "daemon/core/store.h"
#include "daemon/core/tree_shape.h"

namespace convene::core {

// The protocol through which a rank joined.
enum class Front : std::uint8_t { none, native, pmi1, pmi2, pmix };

enum class Phase : std::uint8_t { starting, running, joined, finalized, exited };

// Waits inside an MPI library cannot be seen. So when a rank has gone, those still in the library
// get this long to leave it as well, before they are taken to wait for that rank.
inline constexpr Millis kTimeToLeaveLibrary = 1000;

struct LocalRank {
  Phase phase = Phase::starting;
  Front front = Front::none;
  std::int32_t pid = 0;
  std::uint32_t programs_run = 0;  // how often an MPI library has finalized in it
  wire::RankBinding binding;
  wire::RankExit exit;  // once it has exited
};

// A job as one daemon knows it. A daemon knows the jobs that have ranks on or below its host.
struct Job {
  Job(wire::JobSpec job_spec, const TreeShape& shape);

  JobNumber number() const { return spec.number; }
  std::uint64_t quota() const { return limits::kJobData / spec.size(); }
  // A refusal, unless the job has this rank.
  wire::Reply check_rank(Rank rank) const;
  LocalRank& at(Rank rank) { return ranks[local.index_of(rank)]; }
  const LocalRank& at(Rank rank) const { return ranks[local.index_of(rank)]; }

  wire::JobSpec spec;
  RankSet local;
  RankSet ranks_below;
  HostSet hosts_below;           // that have those
  std::vector<LocalRank> ranks;  // by local rank
  std::size_t exits = 0;         // how many of those have exited
  Store store;

  HostSet lost_hosts;  // even if they have been started again since
  RankSet gone;        // anywhere, as far as is known here
  RankSet dead;        // of those, the ones that failed, were lost or did not finalize
  RankSet in_library;  // the local ranks between an MPI library's init and its finalize
  bool ending = false;
  bool is_suspended = false;  // by its user
  bool has_waited = false;
  std::optional<wire::Progress> unreported;
};

}  // namespace convene::core
