#include "client/cli/jobs/job_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/log_segments.h"
#include "client/cli/tree/registry.h"
#include "client/cli/tree/state_directory.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr int kLogVersion = 1;
constexpr Millis kAlwaysKept = Millis{7} * 24 * 3600 * 1000;
constexpr std::size_t kLogsKept = 1000;
constexpr std::size_t kBytesKept = 1024 * limits::kMiB;

}  // namespace

JobLogs::JobLogs(const std::string& state_directory)
    : state_directory_(state_directory),
      directory_((state_directory.empty() ? "/dev/null" : state_directory) + "/logs") {}

JobLogs::JobLogs() : JobLogs(state_directory()) {}

void JobLogs::check_writable() const {
  if (state_directory_.empty()) fail("a detached job's log needs HOME or XDG_STATE_HOME");
  if (make_directories(directory_, 0700) && access(directory_.c_str(), W_OK) == 0) return;
  fail("cannot keep a job's log in {}: {}\nXDG_STATE_HOME can name another place",
       printable(directory_), describe_errno(errno));
}

std::string JobLogs::directory_of(std::string_view id) const {
  return fmt::format("{}/{}", directory_, id);
}

bool JobLogs::write(const LoggedJob& logged) const {
  const wire::RunSummary& run = logged.run;
  const wire::JobSummary& job = run.job;
  const Json standing = Json::object({{"id", logged.shown_id},
                                      {"index", run.is_array() ? run.shown_index : 0},
                                      {"attempt", run.shown_attempt},
                                      {"started_at", Json::or_null(job.started_at)},
                                      {"array", json_of(run.array)}});
  Json summary = Json::object({{"version", kLogVersion},
                               {"id", job.id},
                               {"name", job.name},
                               {"pool", logged.pool},
                               {"slurm_job", run.slurm_job},
                               {"kind", run.is_array() ? "array" : "job"},
                               {"submitted_at", job.submitted_at},
                               {"standing", standing}});
  if (run.has_ended()) {
    summary.set("ended_at", job.ended_at);
    summary.set("outcome", Json::object({{"status", job.cause.status},
                                         {"kind", name_of(job.cause.kind)},
                                         {"message", job.cause.text()}}));
  }
  const std::string path = directory_of(job.id) + "/job.json";
  const std::string text = summary.dump();
  if (make_directories(directory_of(job.id), 0700) && replace_file(path, text)) return true;
  // A full disk still has room in the block that the file has already. An outcome only adds to it.
  Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && write_all(file.get(), text) && close(file.release()) == 0;
}

std::optional<LoggedJob> JobLogs::read(const std::string& id) const {
  if (id.empty() || id.find('/') != std::string::npos) return std::nullopt;
  const Json summary =
      Json::parse(read_file(directory_of(id) + "/job.json", 16 * limits::kMiB).value_or(""));
  if (summary["version"].integer() != kLogVersion) return std::nullopt;
  const Json standing = summary["standing"];
  const Json outcome = summary["outcome"];
  const wire::JobSummary job{
      .number = wire::job_number(tree_of(id), id),
      .id = id,
      .name = summary["name"].text(),
      .state = outcome.is_null() ? wire::JobState::running : wire::JobState::ended,
      .cause = {wire::cause_kind_named(outcome["kind"].text()),
                static_cast<std::int32_t>(outcome["status"].integer()), outcome["message"].text()},
      .submitted_at = summary["submitted_at"].integer(),
      .started_at = standing["started_at"].integer(),
      .ended_at = summary["ended_at"].integer()};
  return LoggedJob{{.job = job,
                    .detached = true,
                    .slurm_job = summary["slurm_job"].text(),
                    .array = tally_from(standing["array"]),
                    .shown_index = static_cast<std::uint32_t>(standing["index"].integer()),
                    .shown_attempt = static_cast<std::uint32_t>(standing["attempt"].integer())},
                   summary["pool"].text(),
                   standing["id"].text()};
}

std::vector<LoggedJob> JobLogs::list(std::string_view tree) const {
  std::vector<LoggedJob> jobs;
  for (const std::string& id : list_directory(directory_)) {
    if (!tree.empty() && tree_of(id) != tree) continue;
    if (auto job = read(id)) jobs.push_back(std::move(*job));
  }
  std::ranges::sort(jobs, {}, [](const LoggedJob& each) {
    return std::pair(each.run.job.submitted_at, each.run.job.number);
  });
  return jobs;
}

std::string JobLogs::path_of(std::string_view id, Mark mark) const {
  return directory_of(id) + (mark == Mark::told ? "/told" : "/reported");
}

void JobLogs::mark(std::string_view id, Mark mark) const {
  const Fd file(open(path_of(id, mark).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

bool JobLogs::has_mark(std::string_view id, Mark mark) const {
  return access(path_of(id, mark).c_str(), F_OK) == 0;
}

// A log without an outcome is that of a job which still runs, or which was lost with its daemons.
bool JobLogs::is_news(const LoggedJob& logged) const {
  const wire::JobSummary& job = logged.run.job;
  if ((logged.run.has_ended() && job.cause.status == 0) || has_mark(job.id, Mark::reported))
    return false;
  return !has_mark(job.id, Mark::told) || is_registered(state_directory_, tree_of(job.id));
}

// Reading every log takes long, so it is done once a day, whoever gets to it.
void JobLogs::remove_old() const {
  constexpr Millis kDay = Millis{24} * 3600 * 1000;
  const Millis now = unix_millis();
  const std::string stamp = state_directory_ + "/logs-checked";
  if (now - parse_number<Millis>(read_file(stamp).value_or("")).value_or(0) < kDay) return;
  replace_file(stamp, std::to_string(now));
  const std::vector<LoggedJob> jobs = list();
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (auto logged = jobs.rbegin(); logged != jobs.rend(); ++logged) {
    const wire::JobSummary& job = logged->run.job;
    if (now - std::max(job.submitted_at, job.ended_at) < kAlwaysKept || is_news(*logged)) continue;
    bytes += size_of_segments(directory_of(job.id));
    if (++count > kLogsKept || bytes > kBytesKept) remove_tree(directory_of(job.id));
  }
}

}  // namespace convene
