#include "daemon/core/root/records.h"

#include <algorithm>

namespace convene::core {
namespace {

constexpr std::size_t kUnstoredKept = 1000;

}  // namespace

void Records::add(wire::RunEnded ended, ClientId reader) {
  viewers_.send_event(reader, ended);
  if (!ended.run.detached) return announce(ended, false);
  const JobNumber run = ended.run.job.number;
  awaited_[run] = {std::move(ended), reader};
}

void Records::announce(const wire::RunEnded& ended, bool is_stored) {
  viewers_.announce_end(ended, true);
  if (is_stored) return;
  if (unstored_.size() == kUnstoredKept) {
    const auto success = std::ranges::find_if(unstored_, [](const auto& entry) { return !entry.second.job.cause.is_failure(); });
    unstored_.erase(success != unstored_.end() ? success : unstored_.begin());
  }
  unstored_[ended.run.job.number] = ended.run;
}

void Records::on_stored(const wire::Stored& stored) {
  if (auto entry = awaited_.extract(stored.run)) {
    entry.mapped().ended.run.job.cause = stored.outcome;
    announce(entry.mapped().ended, stored.kept);
  } else if (stored.kept) {
    unstored_.erase(stored.run);
  }
}

void Records::abandon(JobNumber run, std::string_view why) {
  wire::Cause outcome = awaited_.at(run).ended.run.job.cause;
  if (outcome.status == 0) {
    outcome = wire::own_failure("the job succeeded, but its log may be incomplete: its recorder " + std::string(why));
  }
  on_stored({run, outcome, false});
}

void Records::on_client_gone(ClientId client) {
  for (auto at = awaited_.begin(); at != awaited_.end();) {
    if (const auto& [run, awaited] = *at++; awaited.recorder == client) abandon(run, "has ended");
  }
}

std::set<ClientId> Records::recorders_on(const HostSet& hosts) const {
  std::set<ClientId> recorders;
  for (const auto& [run, awaited] : awaited_) {
    if (hosts.contains(wire::host_of_client(awaited.recorder))) recorders.insert(awaited.recorder);
  }
  return recorders;
}

void Records::give_up() {
  while (!awaited_.empty()) abandon(awaited_.begin()->first, "does not answer");
}

std::vector<wire::RunSummary> Records::list() const {
  std::vector<wire::RunSummary> runs;
  for (const auto& [number, run] : unstored_) runs.push_back(run);
  for (const auto& [number, awaited] : awaited_) {
    runs.emplace_back(awaited.ended.run).job.state = wire::JobState::ending;
  }
  return runs;
}

}  // namespace convene::core
