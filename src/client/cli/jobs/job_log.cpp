#include "client/cli/jobs/job_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "client/cli/jobs/log_segments.h"
#include "client/cli/jobs/state_directory.h"
#include "client/display/json.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr int kLogVersion = 1;
constexpr std::size_t kLogsKept = 1000;
constexpr std::size_t kBytesKept = 1024 * limits::kMiB;
// Logs are counted only once this many have piled up, or a large one ends.
constexpr std::size_t kSpareLogs = 100;
constexpr std::size_t kLargeLog = limits::kMiB;
constexpr Millis kNoteInterval = 200;

std::string logs_directory() {
  const std::string state = state_directory();
  return (state.empty() ? "/nonexistent" : state) + "/logs";
}

[[noreturn]] void fail_to_keep(const std::string& path) {
  fail("cannot keep a job's log in {}: {}\nXDG_STATE_HOME can name another place", printable(path),
       describe_errno(errno));
}

void write_summary(const LoggedJob& job) {
  Json summary = Json::object({{"version", kLogVersion},
                               {"id", job.id},
                               {"name", job.name},
                               {"pool", job.pool},
                               {"kind", job.is_array ? "array" : "job"},
                               {"submitted_at", job.submitted_at},
                               {"standing", json_of(job.standing)}});
  if (const auto& cause = job.outcome) {
    summary.set("ended_at", job.ended_at);
    summary.set("outcome", Json::object({{"status", cause->status},
                                         {"kind", name_of(cause->kind)},
                                         {"message", cause->message}}));
  }
  const std::string path = log_directory_of(job.id) + "/job.json";
  const std::string draft = path + ".new";
  Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), summary.dump()) || close(file.release()) != 0 ||
      rename(draft.c_str(), path.c_str()) != 0) {
    fail_to_keep(path);
  }
}

// Whether the launcher has let go of the log, after waiting for that unless `flags` has LOCK_NB.
bool is_released(const std::string& id, int flags) {
  const Fd lock(open((log_directory_of(id) + "/lock").c_str(), O_RDONLY | O_CLOEXEC));
  return !lock || flock(lock.get(), LOCK_SH | flags) == 0 || errno != EWOULDBLOCK;
}

// The failures that a `wait --all` on this job's pool has yet to tell of go last.
void remove_old_logs(const LoggedJob& own) {
  if (list_directory(logs_directory()).size() <= kLogsKept + kSpareLogs &&
      size_of_segments(log_directory_of(own.id)) < kLargeLog) {
    return;
  }
  std::vector<LoggedJob> jobs = list_logged_jobs();
  std::stable_partition(jobs.begin(), jobs.end(), [&](const LoggedJob& job) {
    const bool succeeded = job.outcome && !job.outcome->is_failure();
    return succeeded || job.tree() != own.tree() || job.is_reported();
  });
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (auto job = jobs.rbegin(); job != jobs.rend(); ++job) {
    if (job->is_running()) continue;
    bytes += size_of_segments(log_directory_of(job->id));
    if (++count > kLogsKept || bytes > kBytesKept) remove_tree(log_directory_of(job->id));
  }
}

}  // namespace

std::string log_directory_of(std::string_view id) {
  return fmt::format("{}/{}", logs_directory(), id);
}

bool LoggedJob::is_running() const {
  return !is_released(id, LOCK_NB);
}

bool LoggedJob::includes(const wire::JobSummary& job) const {
  return wire::job_number(tree(), job.id) != 0 &&
         (job.batch != 0 ? job.batch : job.run) == first_job();
}

bool LoggedJob::is_reported() const {
  return access((log_directory_of(id) + "/reported").c_str(), F_OK) == 0;
}

void LoggedJob::mark_reported() const {
  const Fd mark(
      open((log_directory_of(id) + "/reported").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

std::string title_of(const LoggedJob& job) {
  return printable(fmt::format("{} {} ({})", job.is_array ? "array" : "job", job.id, job.name));
}

void JobLog::check_writable() {
  if (state_directory().empty()) fail("a detached job's log needs HOME or XDG_STATE_HOME");
  const std::string path = logs_directory();
  if (!make_directories(path, 0700) || access(path.c_str(), W_OK) != 0) fail_to_keep(path);
}

JobLog::JobLog(LoggedJob job) : job_(std::move(job)) {
  const std::string directory = log_directory_of(job_.id);
  make_directories(directory, 0700);
  lock_.reset(open((directory + "/lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!lock_ || flock(lock_.get(), LOCK_EX) != 0) fail_to_keep(directory);
  write_summary(job_);
}

std::unique_ptr<Sink> JobLog::make_sink() const {
  return std::make_unique<SegmentSink>(log_directory_of(job_.id));
}

void JobLog::name_launcher(pid_t pid) {
  write_all(lock_.get(), fmt::format("{} {}\n", host_name(), pid));
}

void JobLog::note(Standing standing) try {
  has_news_ |= standing != job_.standing;
  job_.standing = std::move(standing);
  if (!has_news_ || monotonic_millis() < next_note_) return;
  has_news_ = false;
  if (job_.is_array) next_note_ = monotonic_millis() + kNoteInterval;
  write_summary(job_);
} catch (const Error&) {
  return;  // no reason to end the job
}

void JobLog::finish(Standing standing, const wire::Cause& outcome) {
  job_.standing = std::move(standing);
  job_.outcome = outcome;
  job_.ended_at = unix_millis();
  write_summary(job_);
  remove_old_logs(job_);
}

std::optional<LoggedJob> read_logged_job(const std::string& id) {
  if (id.empty() || id.find('/') != std::string::npos) return std::nullopt;
  const Json summary =
      Json::parse(read_file(log_directory_of(id) + "/job.json", limits::kMiB).value_or(""));
  if (summary["version"].integer() != kLogVersion) return std::nullopt;
  LoggedJob job{.id = id,
                .name = summary["name"].text(),
                .pool = summary["pool"].text(),
                .submitted_at = summary["submitted_at"].integer(),
                .is_array = summary["kind"].text() == "array",
                .standing = standing_from(summary["standing"]),
                .ended_at = summary["ended_at"].integer()};
  if (job.ended_at != 0) {
    const Json outcome = summary["outcome"];
    job.outcome = {wire::cause_kind_named(outcome["kind"].text()),
                   static_cast<std::int32_t>(outcome["status"].integer()),
                   outcome["message"].text()};
  }
  return job;
}

std::vector<LoggedJob> list_logged_jobs() {
  std::vector<LoggedJob> jobs;
  for (const std::string& id : list_directory(logs_directory())) {
    if (auto job = read_logged_job(id)) jobs.push_back(std::move(*job));
  }
  std::ranges::sort(jobs, {}, &LoggedJob::submitted_at);
  return jobs;
}

std::vector<LoggedJob> logged_jobs_named(std::string_view name, std::string_view pool) {
  std::vector<LoggedJob> jobs = list_logged_jobs();
  std::erase_if(jobs, [&](const LoggedJob& job) {
    return (!name.empty() && job.name != name) || (!pool.empty() && job.pool != pool);
  });
  return jobs;
}

std::optional<LoggedJob> find_logged_job(const std::string& id_or_name, std::string_view pool) {
  if (auto job = read_logged_job(id_or_name)) return job;
  const std::vector<LoggedJob> matches = logged_jobs_named(id_or_name, pool);
  std::vector<LoggedJob> running = matches;
  std::erase_if(running, [](const LoggedJob& job) { return !job.is_running(); });
  if (running.size() == 1) return running.front();
  if (running.size() > 1 || (id_or_name.empty() && matches.size() > 1)) {
    fail("there are {} such jobs; give the id of one\n`convene ps -a` lists them",
         running.empty() ? matches.size() : running.size());
  }
  return matches.empty() ? std::nullopt : std::optional(matches.back());
}

std::optional<wire::Cause> await_outcome(const LoggedJob& job) {
  is_released(job.id, 0);
  const auto ended = read_logged_job(job.id);
  if (!ended) return job.outcome;
  return ended->outcome.value_or(
      wire::own_failure("its launcher ended without recording an outcome"));
}

}  // namespace convene
