#pragma once

#include "common/wire/tree_messages.h"
#include "daemon/core/store.h"
#include "daemon/core/tree_shape.h"

namespace convene::core {

// The protocol through which a rank joined.
enum class Front : std::uint8_t { none, native, pmi1, pmi2, pmix };

enum class Phase : std::uint8_t { starting, running, joined, finalized, exited };

struct LocalRank {
  Phase phase = Phase::starting;
  Front front = Front::none;
  std::int32_t pid = 0;
  wire::RankBinding binding;
  wire::RankExit exit;  // once it has exited
};

// A job as one daemon knows it. A daemon knows the jobs that have ranks on or below its host.
struct Job {
  Job(wire::JobSpec job_spec, const TreeShape& shape);

  JobNumber number() const { return spec.number; }
  std::uint64_t quota() const { return limits::kJobData / spec.size(); }
  LocalRank& at(Rank rank) { return ranks[local.index_of(rank)]; }
  const LocalRank& at(Rank rank) const { return ranks[local.index_of(rank)]; }

  wire::JobSpec spec;
  RankSet local;
  std::vector<RankSet> below;    // the ranks in each of the tree's branches
  std::vector<LocalRank> ranks;  // by local rank
  Store store;

  RankSet gone;  // anywhere, as far as is known here
  RankSet dead;  // of those, the ones that failed, were lost or did not finalize
  RankSet in_library;
  bool ending = false;
  bool has_waited = false;
  std::optional<wire::Progress> unreported;
};

}  // namespace convene::core
