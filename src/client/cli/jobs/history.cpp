#include "client/cli/jobs/history.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/cli/jobs/history_files.h"
#include "client/cli/jobs/job_view.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr int kHistoryVersion = 1;
constexpr std::size_t kTextBytes = 1024;              // of a name, a command or a message
constexpr std::size_t kListBytes = 8 * limits::kKiB;  // of a job's hosts, and of its exits

wire::JobSummary shortened(const wire::JobSummary& job) {
  wire::JobSummary kept{
      .id = job.id,
      .name = job.name.substr(0, kTextBytes),
      .state = wire::JobState::ended,
      .size = job.size,
      .cause = {job.cause.kind, job.cause.status, job.cause.text().substr(0, kTextBytes)},
      .submitted_at = job.submitted_at,
      .started_at = job.started_at,
      .ended_at = job.ended_at};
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
               .detail = cause["message"].text()};
  return job;
}

PastJob past_job_from(const Json& record) {
  const auto number = [&](const char* name) {
    return static_cast<std::uint32_t>(record[name].integer());
  };
  PastJob past{{.job = job_from(record),
                .slurm_job = record["slurm_job"].text(),
                .array = tally_from(record["array"]),
                .shown_index = number("shown_index"),
                .shown_attempt = std::max(number("attempts"), 1U) - 1},
               record["pool"].text(),
               record["array_id"].text(),
               record["shown_id"].text()};
  if (!record["index"].is_null()) past.run.job.index = number("index");
  const auto ranks_in = [&](const Json& element) {
    const RankSet ranks = RankSet::parse(element["ranks"].text()).value_or(RankSet());
    return ranks.intersection(RankSet::span(0, past.run.job.size));
  };
  for (const Json& host : record["hosts"].elements())
    past.hosts.push_back({host["name"].text(), ranks_in(host)});
  for (const Json& exit : record["exits"].elements()) {
    past.exits.push_back({ranks_in(exit)});
    if (!exit["exit_code"].is_null())
      past.exits.back().code = static_cast<std::int32_t>(exit["exit_code"].integer());
  }
  past.findings = Findings::from_record(record["findings"]);
  return past;
}

// An array that was stored without a line of its own goes by its first job that failed. Of an index
// that was restarted, only the last attempt counts.
const PastJob& deciding_job(const std::vector<PastJob>& jobs, const PastJob& last_of_array) {
  const PastJob* deciding = &last_of_array;
  std::set<std::uint32_t> seen;
  for (auto past = jobs.rbegin(); past != jobs.rend(); ++past) {
    if (past->array_id != last_of_array.array_id) continue;
    if (seen.insert(past->run.job.index).second && past->run.job.cause.is_failure())
      deciding = &*past;
  }
  return *deciding;
}

Json record_of(const wire::JobSummary& job, const std::string& pool, const RanksSeen& ranks) {
  Json record = json_of(shortened(job));
  record.set("version", kHistoryVersion).set("pool", Json::or_null(pool));
  const bool is_of_array = job.index != wire::kNoIndex;
  record.set("array_id", is_of_array ? Json(wire::job_id(tree_of(job.id), job.run)) : Json());
  record.set("index", Json::or_null(job.index, wire::kNoIndex));
  record.set("hosts", hosts_of(ranks.job.placement, ranks.host_names));
  if (job.cause.is_failure() && ranks.findings != nullptr && !ranks.findings->kind.empty())
    record.set("findings", ranks.findings->to_record());
  return record.set("exits", exits_of(ranks.job, ranks.exits));
}

}  // namespace

// The newline before a line ends whatever a killed writer left.
std::string history_line_of_job(const std::string& pool, const RanksSeen& ranks) {
  return '\n' + record_of(ranks.job, pool, ranks).dump();
}

std::string history_line_of_run(const wire::RunSummary& run, const std::string& pool,
                                const RanksSeen& shown) {
  Json record = record_of(run.job, pool, shown);
  record.set("slurm_job", Json::or_null(run.slurm_job)).set("attempts", run.shown_attempt + 1);
  record.set("shown_id", shown.job.id);
  if (run.is_array()) record.set("shown_index", run.shown_index).set("array", json_of(run.array));
  return '\n' + record.dump();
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

std::optional<PastJob> find_in_history(std::string_view wanted, std::string_view pool) {
  const std::vector<PastJob> jobs = read_history();
  auto found = std::find_if(jobs.rbegin(), jobs.rend(), [&](const PastJob& past) {
    if (!pool.empty() && past.pool != pool) return false;
    return past.run.answers_to(wanted) || (past.shown_id == wanted && !past.run.is_array());
  });
  if (found == jobs.rend()) return std::nullopt;
  return !found->array_id.empty() && found->run.job.id != wanted ? deciding_job(jobs, *found)
                                                                 : *found;
}

}  // namespace convene
