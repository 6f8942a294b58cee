// A job at one moment, put together from what its hosts report.
#pragma once

#include "common/wire/control_messages.h"
#include "common/wire/state_messages.h"

namespace convene {

class Control;
struct Subject;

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
  lost,
  unknown
};
std::string_view name_of(Condition condition);

struct RankView {
  static constexpr HostIndex kNoHost = UINT32_MAX;

  wire::RankReport report;
  HostIndex host = kNoHost;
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
  bool is_live = true;  // or else it is from the history

  // Nothing while the job is queued, or if the history has not kept it.
  std::optional<std::string> host_of(Rank rank) const;
  RankSet hosts_of(const RankSet& some_ranks) const;
};

using HostReports = std::vector<std::pair<HostIndex, wire::RanksReport>>;

Snapshot assemble_snapshot(wire::TreeState tree, wire::JobSummary job, const HostReports& reports);
// Hosts that are known to be silent are not asked again.
Snapshot take_snapshot(Control& control, const wire::TreeState& tree, const wire::JobSummary& job,
                       const RankSet& silent_hosts = {});
// Of its live job, or else of what the history has.
Snapshot take_snapshot(const Subject& subject);

}  // namespace convene
