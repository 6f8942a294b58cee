#include "daemon/core/root/records.h"

#include <algorithm>

namespace convene::core {
namespace {

constexpr std::size_t kUnstoredKept = 1000;
constexpr Millis kRecorderPatience = 30000;

}  // namespace

void Records::add(wire::RunEnded ended, ClientId reader) {
  viewers_.send_event(reader, ended);
  if (!ended.run.detached) return announce(ended, false);
  const JobNumber run = ended.run.job.number;
  awaited_[run] = {std::move(ended), reader};
  if (owed_[reader]++ == 0) on_heard_from(reader);
}

void Records::on_heard_from(ClientId client) {
  if (!owed_.contains(client)) return;
  patience_.cancel(client);
  patience_.set(client, context_.now + kRecorderPatience);
}

void Records::on_deadline() {
  while (const auto recorder = patience_.take_due(context_.now))
    abandon_all_of(*recorder, "does not answer");
}

void Records::announce(const wire::RunEnded& ended, bool is_stored) {
  viewers_.announce_end(ended, true);
  if (is_stored) return;
  if (unstored_.size() == kUnstoredKept) {
    const auto success = std::ranges::find_if(
        unstored_, [](const auto& entry) { return !entry.second.job.cause.is_failure(); });
    unstored_.erase(success != unstored_.end() ? success : unstored_.begin());
  }
  unstored_[ended.run.job.number] = ended.run;
}

void Records::on_stored(const wire::Stored& stored) {
  if (auto entry = awaited_.extract(stored.run)) {
    if (const ClientId recorder = entry.mapped().recorder; --owed_.at(recorder) == 0) {
      owed_.erase(recorder);
      patience_.cancel(recorder);
    }
    entry.mapped().ended.run.job.cause = stored.outcome;
    announce(entry.mapped().ended, stored.kept);
  } else if (stored.kept) {
    unstored_.erase(stored.run);
  }
}

void Records::abandon(JobNumber run, std::string_view why) {
  wire::Cause outcome = awaited_.at(run).ended.run.job.cause;
  if (outcome.status == 0) {
    outcome = wire::own_failure("the job succeeded, but its log may be incomplete: its recorder " +
                                std::string(why));
  }
  on_stored({run, outcome, false});
}

void Records::abandon_all_of(ClientId recorder, std::string_view why) {
  for (auto at = awaited_.begin(); at != awaited_.end();) {
    if (const auto& [run, awaited] = *at++; awaited.recorder == recorder) abandon(run, why);
  }
}

std::set<ClientId> Records::recorders_on(const HostSet& hosts) const {
  std::set<ClientId> recorders;
  for (const auto& [recorder, count] : owed_) {
    if (hosts.contains(wire::host_of_client(recorder))) recorders.insert(recorder);
  }
  return recorders;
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
