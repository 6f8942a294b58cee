#include "daemon/core/hidden_waits.h"

namespace convene::core {
namespace {

bool left_pmix_quietly(const LocalRank& rank) {
  return rank.phase == Phase::exited && rank.front == Front::pmix && rank.exit.status() == 0;
}

}  // namespace

void HiddenWaits::on_change(const Job& job) {
  looks_due_.cancel(job.number());
  if (job.ending) return;
  if (job.exits == job.ranks.size()) return look_for_unfinalized(job);
  if (!job.in_library.empty()) looks_due_.set(job.number(), context_.now + kTimeToLeaveLibrary);
}

void HiddenWaits::on_deadline() {
  while (const auto number = looks_due_.take_due(context_.now)) {
    const Job* job = context_.find_job(*number);
    if (job != nullptr && !job->ending) look_for_further_programs(*job);
  }
}

// libpmix stops waiting for a rank that goes without finalizing. So the others get through
// MPI_Finalize without it, and only their ends show the fault.
void HiddenWaits::look_for_unfinalized(const Job& job) {
  RankSet leavers, finalizers;
  for (const LocalRank& rank : job.ranks) {
    if (!left_pmix_quietly(rank)) continue;
    (job.dead.contains(rank.exit.rank) ? leavers : finalizers).add(rank.exit.rank);
  }
  if (!leavers.empty()) report(job, leavers.front(), finalizers, "to finalize");
}

// For one that has finalized it waits for ever, since that rank's script may run another program.
void HiddenWaits::look_for_further_programs(const Job& job) {
  const LocalRank* first_to_stop = nullptr;
  for (const LocalRank& rank : job.ranks) {
    if (!left_pmix_quietly(rank) || job.dead.contains(rank.exit.rank)) continue;
    if (!first_to_stop || rank.programs_run < first_to_stop->programs_run) first_to_stop = &rank;
  }
  if (first_to_stop == nullptr) return;
  RankSet waiting;
  for (const Rank rank : job.in_library) {
    if (job.at(rank).programs_run >= first_to_stop->programs_run) waiting.add(rank);
  }
  report(job, first_to_stop->exit.rank, waiting, "in a further MPI program");
}

void HiddenWaits::report(const Job& job, Rank missed, const RankSet& waiting, const char* where) {
  if (waiting.empty()) return;
  context_.report(job.number());  // the root must hear of the exit first
  context_.send(kRootHost, wire::Stranded{job.number(), waiting, where, job.number(), missed});
}

}  // namespace convene::core
