#include "client/cli/jobs/history.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/state_directory.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr int kHistoryVersion = 1;
constexpr std::size_t kTextBytes = 1024;              // of a name, a command or a message
constexpr std::size_t kListBytes = 8 * limits::kKiB;  // of a job's hosts, and of its exits

wire::JobSummary shortened(const wire::JobSummary& job) {
  wire::JobSummary kept{.id = job.id,
                        .name = job.name.substr(0, kTextBytes),
                        .state = wire::JobState::ended,
                        .size = job.size,
                        .cause = job.cause,
                        .submitted_at = job.submitted_at,
                        .started_at = job.started_at,
                        .ended_at = job.ended_at};
  kept.cause.message.resize(std::min(kept.cause.message.size(), kTextBytes));
  std::size_t room = kTextBytes;
  for (const std::string& word : job.command) {
    kept.command.push_back(word.size() < room ? word : word.substr(0, room) + "...");
    if (word.size() >= room) break;
    room -= word.size() + 1;
  }
  return kept;
}

// A JSON array that refuses what would take it past kListBytes.
class BoundedList {
 public:
  bool add(Json element) {
    const std::size_t size = element.dump().size();
    if (size > room_) return false;
    room_ -= size;
    list_.push(std::move(element));
    return true;
  }
  Json take() { return std::move(list_); }

 private:
  Json list_ = Json::array();
  std::size_t room_ = kListBytes;
};

Json hosts_of(const Placement& placement, const std::vector<std::string>& host_names) {
  BoundedList hosts;
  for (const HostIndex host : placement.hosts()) {
    const std::string ranks = placement.ranks_on(host).to_string();
    if (!hosts.add(Json::object({{"name", host_names.at(host)}, {"ranks", ranks}}))) break;
  }
  return hosts.take();
}

Json exits_of(const wire::JobSummary& job, const std::vector<wire::RankExit>& exits) {
  std::map<std::int32_t, RankSet> failed_with;
  RankSet failed;
  for (const wire::RankExit& exit : exits) {
    if (exit.status() == 0) continue;
    if (exit.pid != 0) failed_with[exit.status()].add(exit.rank);  // else it never started
    failed.add(exit.rank);
  }
  BoundedList list;
  const auto add = [&](const RankSet& ranks, const Json& code) {
    if (!ranks.empty()) list.add(Json::object({{"ranks", ranks.to_string()}, {"exit_code", code}}));
  };
  for (const auto& [code, ranks] : failed_with) add(ranks, code);
  add(job.dead.minus(failed), Json());
  add(job.exited.minus(job.dead).minus(failed), 0);
  return list.take();
}

wire::JobSummary job_from(const Json& record) {
  wire::JobSummary job{.id = record["id"].text(),
                       .name = record["name"].text(),
                       .state = wire::JobState::ended,
                       .size = static_cast<std::uint32_t>(
                           std::clamp<std::int64_t>(record["size"].integer(), 0, limits::kRanks)),
                       .submitted_at = record["submitted_at"].integer(),
                       .started_at = record["started_at"].integer(),
                       .ended_at = record["ended_at"].integer()};
  for (const Json& word : record["command"].elements()) job.command.push_back(word.text());
  const Json cause = record["cause"];
  job.cause = {.kind = wire::cause_kind_named(cause["kind"].text()),
               .status = static_cast<std::int32_t>(record["exit_status"].integer()),
               .message = cause["message"].text()};
  return job;
}

PastJob past_job_from(const Json& record) {
  PastJob past{job_from(record), {record["pool"].text(), record["array_id"].text()}};
  if (const Json index = record["index"]; !index.is_null())
    past.origin.index = static_cast<std::uint32_t>(index.integer());
  const auto ranks_in = [&](const Json& element) {
    const RankSet ranks = RankSet::parse(element["ranks"].text()).value_or(RankSet());
    return ranks.intersection(RankSet::span(0, past.job.size));
  };
  for (const Json& host : record["hosts"].elements())
    past.hosts.push_back({host["name"].text(), ranks_in(host)});
  for (const Json& exit : record["exits"].elements()) {
    past.exits.push_back({ranks_in(exit)});
    if (!exit["exit_code"].is_null())
      past.exits.back().code = static_cast<std::int32_t>(exit["exit_code"].integer());
  }
  return past;
}

// Of an index that was restarted, only the last attempt counts.
const PastJob& deciding_job(const std::vector<PastJob>& jobs, const PastJob& last_of_array) {
  const PastJob* deciding = &last_of_array;
  std::set<std::optional<std::uint32_t>> seen;
  for (auto past = jobs.rbegin(); past != jobs.rend(); ++past) {
    if (past->origin.array_id != last_of_array.origin.array_id) continue;
    if (seen.insert(past->origin.index).second && past->job.cause.is_failure()) deciding = &*past;
  }
  return *deciding;
}

}  // namespace

void record_in_history(const wire::JobSummary& job, const Origin& origin,
                       const std::vector<wire::RankExit>& exits,
                       const std::vector<std::string>& host_names) noexcept {
  try {
    Json record = json_of(shortened(job));
    record.set("pool", Json::or_null(origin.pool));
    record.set("array_id", Json::or_null(origin.array_id)).set("index", origin.index);
    record.set("hosts", hosts_of(job.placement, host_names)).set("exits", exits_of(job, exits));
    // The first newline ends whatever a killed writer left.
    append_to_history_files('\n' + record.set("version", kHistoryVersion).dump());
  } catch (const std::exception&) {
    return;
  }
}

std::vector<PastJob> read_history() {
  std::vector<PastJob> jobs;
  const std::string text = read_history_files();
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const Json record = Json::parse(line);
    if (record["version"].integer() == kHistoryVersion) jobs.push_back(past_job_from(record));
  }
  return jobs;
}

std::optional<PastJob> find_in_history(std::string_view id_or_name, std::string_view pool) {
  const std::vector<PastJob> jobs = read_history();
  const auto found = std::find_if(jobs.rbegin(), jobs.rend(), [&](const PastJob& past) {
    if (!pool.empty() && past.origin.pool != pool) return false;
    return past.job.id == id_or_name || display_name(past.job) == id_or_name;
  });
  if (found == jobs.rend()) return std::nullopt;
  const bool names_array = found->origin.index && found->job.id != id_or_name;
  return names_array ? deciding_job(jobs, *found) : *found;
}

}  // namespace convene
