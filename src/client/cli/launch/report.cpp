#include "client/cli/launch/report.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/jobs/job_view.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr int kFormatVersion = 1;

// Opening /dev/stdout anew would empty a batch job's log, and then write over the ranks' output.
Fd open_report(const std::string& path, std::uint32_t umask) {
  struct stat named {};
  struct stat stream {};
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (stat(path.c_str(), &named) == 0 && fstat(fd, &stream) == 0 &&
        named.st_dev == stream.st_dev && named.st_ino == stream.st_ino) {
      return Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    }
  }
  return Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666 & ~umask));
}

Json json_of(const wire::Cause& cause) {
  if (!cause.is_failure()) return {};
  return Json::object({{"kind", name_of(cause.kind)},
                       {"message", cause.text()},
                       {"rank", Json::or_null(cause.rank, kNoRank)},
                       {"host", Json::or_null(cause.host)}});
}

// Of a rank that never started, or was lost with its host, only the place is known.
Json json_of(Rank rank, const std::string& host, const wire::RankExit* known) {
  const wire::RankExit exit = known != nullptr ? *known : wire::RankExit();
  const auto if_known = [&](Json value) { return exit.pid != 0 ? value : Json(); };
  return Json::object({{"rank", rank},
                       {"host", host},
                       {"pid", if_known(exit.pid)},
                       {"exit_code", if_known(exit.status())},
                       {"signal", Json::or_null(exit.signal)},
                       {"ended_by_convene", exit.ended_by_convene},
                       {"outlived_grace", exit.outlived_grace},
                       {"out_of_memory", exit.out_of_memory},
                       {"wall_ms", if_known(exit.wall_time)},
                       {"cpu_ms", if_known(exit.cpu_time)},
                       {"peak_memory_kib", if_known(exit.peak_kib)}});
}

Json ranks_of(const AttemptRecord& attempt, const std::vector<std::string>& host_names) {
  std::vector<const wire::RankExit*> exits(attempt.job.placement.size());
  for (const wire::RankExit& exit : attempt.exits) exits.at(exit.rank) = &exit;
  Json ranks = Json::array();
  for (Rank rank = 0; rank < exits.size(); ++rank) {
    ranks.push(json_of(rank, host_names.at(attempt.job.placement.host_of(rank)), exits[rank]));
  }
  return ranks;
}

Json history_of(const std::vector<wire::JobSummary>& attempts,
                const std::vector<std::string>& host_names) {
  return Json::array(attempts, [&](const wire::JobSummary& job) {
    const auto name_of = [&](HostIndex host) { return Json(host_names.at(host)); };
    return Json::object({{"attempt", job.attempt},
                         {"id", job.id},
                         {"size", job.size},
                         {"hosts", Json::array(job.placement.nodes(), name_of)},
                         {"started_at", Json::or_null(job.started_at)},
                         {"ended_at", Json::or_null(job.ended_at)},
                         {"exit_status", job.cause.status},
                         {"cause", json_of(job.cause)}});
  });
}

}  // namespace

Report::Report(std::string path, bool is_array, std::uint32_t umask)
    : path_(std::move(path)),
      file_(open_report(path_, umask)),
      is_array_(is_array),
      content_(is_array ? Json::array() : Json::object({{"ranks", Json::array()}})) {
  if (!file_) fail_errno("cannot write the report " + printable(path_));
}

void Report::add(const AttemptRecord& attempt, const std::vector<std::string>& host_names,
                 bool is_restarted) {
  std::vector<wire::JobSummary>& attempts = attempts_[attempt.job.index];
  attempts.push_back(attempt.job);
  // A single job's attempt stands for it even if it is restarted, since the restart may never
  // begin.
  if (is_restarted && is_array_) return;
  Json job = json_of(attempt.job);
  job.set("attempt_history", history_of(attempts, host_names));
  if (!is_restarted) attempts_.erase(attempt.job.index);
  job.set("cause", json_of(attempt.job.cause)).set("attempts", attempt.job.attempt + 1);
  if (is_array_) job.set("index", attempt.job.index);
  job.set("ranks", ranks_of(attempt, host_names));
  if (is_array_) {
    content_.push(std::move(job));
  } else {
    content_ = std::move(job);
  }
}

void Report::write(const wire::Cause& outcome) {
  Json report = is_array_ ? Json::object().set("jobs", std::move(content_)) : std::move(content_);
  report.set("version", kFormatVersion).set("exit_status", outcome.status);
  report.set("state", outcome.is_failure() ? "failed" : "succeeded").set("cause", json_of(outcome));
  if (!write_all(file_.get(), report.dump()) || close(file_.release()) != 0) {
    fail_errno("cannot write the report " + printable(path_));
  }
}

}  // namespace convene
