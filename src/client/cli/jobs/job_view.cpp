#include "client/cli/jobs/job_view.h"

#include <fmt/core.h>

#include "client/display/screen.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {

std::vector<std::string> command_of(const wire::JobSummary& job) {
  if (job.command.empty() || base_name(job.command[0]) != kTrafficProgram) return job.command;
  std::vector<std::string> typed = job.command;
  typed[0] = "convene";
  return typed;
}

std::string_view state_of(const wire::JobSummary& job) {
  if (job.state != wire::JobState::ended) return name_of(job.state);
  return job.cause.is_failure() ? "failed" : "succeeded";
}

Millis elapsed(const wire::JobSummary& job) {
  const Millis start = job.started_at != 0 ? job.started_at : job.submitted_at;
  const Millis end = job.state == wire::JobState::ended ? job.ended_at : unix_millis();
  return start > 0 && end > start ? end - start : 0;
}

std::string title_of(const wire::JobSummary& job) {
  return printable(fmt::format("job {} ({})", job.id, job.name));
}

std::string fate_of(const wire::JobSummary& job) {
  const bool ended = job.state == wire::JobState::ended;
  std::string text(state_of(job));
  if (!ended || job.ended_at != 0)  // a launcher that was killed has left no time
    text += fmt::format(" {} {}", ended ? "after" : "for", format_duration(elapsed(job)));
  const std::string cause = job.cause.text();
  for (const std::string_view line : split(cause, '\n')) {
    if (!line.empty()) text += "\n  " + printable(trim(line));
  }
  return text;
}

std::string headline_of(const wire::JobSummary& job) {
  if (job.size == 0) return fmt::format("{}: {}", title_of(job), fate_of(job));
  return fmt::format("{}: {}, {}", title_of(job), counted(job.size, "rank"), fate_of(job));
}

Json json_of(const wire::JobSummary& job) {
  const Json cause =
      Json::object({{"kind", name_of(job.cause.kind)}, {"message", job.cause.text()}});
  return Json::object(
      {{"id", job.id},
       {"name", job.name},
       {"state", state_of(job)},
       {"size", job.size},
       {"command", Json::array(command_of(job))},
       {"submitted_at", Json::or_null(job.submitted_at)},
       {"started_at", Json::or_null(job.started_at)},
       {"ended_at", Json::or_null(job.ended_at)},
       {"exit_status", job.state == wire::JobState::ended ? Json(job.cause.status) : Json()},
       {"cause", job.cause.is_failure() ? cause : Json()}});
}

std::string title_of(const wire::RunSummary& run) {
  return printable(
      fmt::format("{} {} ({})", run.is_array() ? "array" : "job", run.job.id, run.job.name));
}

std::string describe(const wire::ArrayTally& tally) {
  return fmt::format("{} of {} jobs done, {} running{}", tally.succeeded + tally.failed, tally.jobs,
                     tally.running,
                     tally.failed > 0 ? fmt::format(", {} failed", tally.failed) : "");
}

Json json_of(const wire::ArrayTally& tally) {
  return Json::object({{"jobs", tally.jobs},
                       {"running", tally.running},
                       {"succeeded", tally.succeeded},
                       {"failed", tally.failed}});
}

wire::ArrayTally tally_from(const Json& json) {
  const auto count = [&](const char* name) {
    return static_cast<std::uint32_t>(json[name].integer());
  };
  return {count("jobs"), count("running"), count("succeeded"), count("failed")};
}

std::string describe_unfinished(const wire::RunEnded& ended) {
  if (ended.unfinished.empty()) return "";
  const wire::ArrayTally& tally = ended.run.array;
  const std::uint32_t not_finished = ended.unfinished.size() - tally.failed;
  return fmt::format("{} of {} jobs failed{}; to run them again: --array {}", tally.failed,
                     tally.jobs,
                     not_finished > 0 ? fmt::format(" and {} did not finish", not_finished) : "",
                     ended.unfinished.to_string());
}

}  // namespace convene
