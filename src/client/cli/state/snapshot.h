// A job at one moment, put together from what its hosts report.
#pragma once

#include "common/wire/control_messages.h"
#include "common/wire/state_messages.h"

namespace convene {

class Control;
struct FoundJob;

enum class Condition {
  queued,
  starting,
  running,
  sleeping,
  blocked,
  stopped,
  waiting,
  exited,
  failed,
  silent,
  lost
};
std::string_view name_of(Condition condition);

struct RankView {
  wire::RankReport report;
  HostIndex host = 0;
  Condition condition = Condition::queued;
  Millis sampled_at = 0;  // by its host's clock; 0 if the host was too busy to look at /proc

  bool is_alive() const {
    return condition >= Condition::running && condition <= Condition::waiting;
  }
  bool has_ended() const {
    return condition == Condition::exited || condition == Condition::failed;
  }
  std::optional<std::int32_t> pid() const {
    return report.pid != 0 ? std::optional(report.pid) : std::nullopt;
  }
};

struct Snapshot {
  wire::TreeState tree;
  wire::JobSummary job;
  std::vector<RankView> ranks;          // by rank
  std::vector<wire::WaitReport> waits;  // those of several hosts for the same thing are one
  RankSet silent_hosts;

  // Nothing while the job is queued.
  std::optional<std::string> host_of(Rank rank) const;
  RankSet hosts_of(const RankSet& some_ranks) const;
};

using HostReports = std::vector<std::pair<HostIndex, wire::RanksReport>>;

Snapshot assemble_snapshot(wire::TreeState tree, wire::JobSummary job, const HostReports& reports);
// Hosts that are known to be silent are not asked again.
Snapshot take_snapshot(Control& control, const wire::TreeState& tree, const wire::JobSummary& job,
                       const RankSet& silent_hosts = {});
// One of a job from the history has no ranks.
Snapshot take_snapshot(const FoundJob& found);

}  // namespace convene
