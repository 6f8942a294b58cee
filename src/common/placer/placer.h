// The placer decides which host runs each rank of a job. It is told how many ranks each host takes,
// and does no I/O, so the launcher (with the slots of a host list) and the root daemon (with a
// pool's free slots) give the same answer to the same question.
#pragma once

#include "common/placer/deal.h"
#include "common/wire/job.h"

namespace convene {

struct Capacities {
  // The programs that have no hosts of their own take their ranks from these, in turn.
  std::vector<Capacity> common;
  // By program. One whose entry is empty or missing uses `common`.
  std::vector<std::vector<Capacity>> own;
  // If it is given, ranks beyond the slots are an error that cites it: "2 per host".
  std::string limit;
};

// How ranks are numbered, once it is settled how many each host runs.
enum class RankOrder { as_dealt, by_host, round_hosts };

// Programs with a count of 0 share the slots that the others leave, and get at least one rank;
// their counts are filled in. Throws if the ranks do not fit.
Placement place_ranks(std::vector<wire::Program>& programs, const Capacities& capacities,
                      Dealing dealing, RankOrder order = RankOrder::as_dealt);

}  // namespace convene
