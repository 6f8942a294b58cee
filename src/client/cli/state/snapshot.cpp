#include "client/cli/state/snapshot.h"

#include <map>
#include <tuple>

#include "client/cli/jobs/subject.h"
#include "client/cli/tree/inquiry.h"

namespace convene {
namespace {

Condition condition_of(const wire::RankReport& report) {
  switch (report.activity) {
    case wire::Activity::starting:
      return Condition::starting;
    case wire::Activity::sleeping:
      return Condition::sleeping;
    case wire::Activity::blocked:
      return Condition::blocked;
    case wire::Activity::stopped:
      return Condition::stopped;
    case wire::Activity::exited:
      return report.status == 0 ? Condition::exited : Condition::failed;
    default:
      return Condition::running;
  }
}

// Of a rank that its host has said nothing about.
Condition presumed_condition(const Snapshot& snapshot, Rank rank, HostIndex host) {
  const wire::HostState state = snapshot.tree.hosts.at(host).state;
  if (snapshot.job.exited.contains(rank) && !snapshot.job.dead.contains(rank)) {
    return Condition::exited;
  }
  if (state == wire::HostState::lost) return Condition::lost;
  if (snapshot.job.dead.contains(rank)) return Condition::failed;
  return snapshot.silent_hosts.contains(host) ? Condition::silent : Condition::starting;
}

std::vector<wire::WaitReport> merged_waits(const HostReports& reports) {
  using Identity =
      std::tuple<wire::Awaited, std::vector<wire::Members>, std::uint64_t, std::string>;
  std::map<Identity, std::size_t> positions;
  std::vector<wire::WaitReport> waits;
  for (const auto& [host, report] : reports) {
    for (const wire::WaitReport& wait : report.waits) {
      const auto [found, is_new] =
          positions.try_emplace({wait.what, wait.members, wait.sequence, wait.key}, waits.size());
      wire::WaitReport& merged = is_new ? waits.emplace_back(wait) : waits[found->second];
      merged.ranks.add(wait.ranks);
      merged.waited = std::max(merged.waited, wait.waited);
    }
  }
  return waits;
}

void mark_waiting_ranks(Snapshot& snapshot) {
  for (const wire::WaitReport& wait : snapshot.waits) {
    for (const Rank rank : wait.ranks) {
      RankView& view = snapshot.ranks.at(rank);
      if (view.is_alive() && view.condition != Condition::stopped) {
        view.condition = Condition::waiting;
      }
    }
  }
}

Snapshot recall(const PastJob& past) {
  Snapshot snapshot{.job = past.run.job, .is_live = false};
  snapshot.ranks.resize(past.run.job.size, {.condition = Condition::unknown});
  for (const auto& [name, ranks] : past.hosts) {
    for (const Rank rank : ranks) snapshot.ranks[rank].host = snapshot.tree.hosts.size();
    snapshot.tree.hosts.push_back({name, wire::HostState::up});
  }
  for (const auto& [ranks, code] : past.exits) {
    for (const Rank rank : ranks) {
      RankView& view = snapshot.ranks[rank];
      if (code) view.report = {.rank = rank, .activity = wire::Activity::exited, .status = *code};
      view.condition = code ? condition_of(view.report) : Condition::lost;
    }
  }
  return snapshot;
}

}  // namespace

std::string_view name_of(Condition condition) {
  constexpr std::string_view kNames[] = {"queued",  "starting", "running", "sleeping",
                                         "blocked", "stopped",  "waiting", "exited",
                                         "failed",  "silent",   "lost",    "unknown"};
  return kNames[static_cast<int>(condition)];
}

std::optional<std::string> Snapshot::host_of(Rank rank) const {
  if (ranks[rank].host == RankView::kNoHost) return std::nullopt;
  return tree.hosts.at(ranks[rank].host).name;
}

RankSet Snapshot::hosts_of(const RankSet& some_ranks) const {
  HostSet hosts;
  for (const Rank rank : some_ranks) {
    if (ranks[rank].host != RankView::kNoHost) hosts.add(ranks[rank].host);
  }
  return hosts;
}

Snapshot assemble_snapshot(wire::TreeState tree, wire::JobSummary job, const HostReports& reports) {
  Snapshot snapshot{std::move(tree), std::move(job)};
  const Placement& placement = snapshot.job.placement;
  snapshot.silent_hosts = reachable(snapshot.tree, placement.hosts());
  for (const auto& [host, report] : reports) snapshot.silent_hosts.remove(host);

  snapshot.ranks.resize(std::max(snapshot.job.size, placement.size()));
  for (Rank rank = 0; rank < placement.size(); ++rank) {
    const HostIndex host = placement.host_of(rank);
    snapshot.ranks[rank] = {{.rank = rank}, host, presumed_condition(snapshot, rank, host)};
  }
  for (const auto& [host, report] : reports) {
    for (const wire::RankReport& rank : report.ranks) {
      snapshot.ranks.at(rank.rank) = {rank, host, condition_of(rank), report.sampled_at};
    }
  }
  snapshot.waits = merged_waits(reports);
  mark_waiting_ranks(snapshot);
  return snapshot;
}

Snapshot take_snapshot(Control& control, const wire::TreeState& tree, const wire::JobSummary& job,
                       const RankSet& silent_hosts) {
  const wire::Query query{.job = job.number, .hosts = job.placement.hosts().minus(silent_hosts)};
  return assemble_snapshot(tree, job, inquire<wire::RanksReport>(control, tree, query).reports);
}

Snapshot take_snapshot(const Subject& subject) {
  if (!subject.live) return recall(subject.past.value_or(PastJob()));
  return take_snapshot(*subject.tree->control, subject.tree->state, *subject.live);
}

}  // namespace convene
