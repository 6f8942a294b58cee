#include "client/cli/jobs/job_view.h"

#include <fmt/core.h>

#include "client/display/screen.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {

std::string display_name(const wire::JobSummary& job) {
  if (!job.name.empty() || job.command.empty()) return job.name;
  return std::string(base_name(job.command[0]));
}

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
  return printable(fmt::format("job {} ({})", job.id, display_name(job)));
}

std::string fate_of(const wire::JobSummary& job) {
  const bool ended = job.state == wire::JobState::ended;
  std::string text(state_of(job));
  if (!ended || job.ended_at != 0)  // a launcher that was killed has left no time
    text += fmt::format(" {} {}", ended ? "after" : "for", format_duration(elapsed(job)));
  for (const std::string_view line : split(job.cause.message, '\n')) {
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
      Json::object({{"kind", name_of(job.cause.kind)}, {"message", job.cause.message}});
  return Json::object(
      {{"id", job.id},
       {"name", display_name(job)},
       {"state", state_of(job)},
       {"size", job.size},
       {"command", Json::array(command_of(job))},
       {"submitted_at", Json::or_null(job.submitted_at)},
       {"started_at", Json::or_null(job.started_at)},
       {"ended_at", Json::or_null(job.ended_at)},
       {"exit_status", job.state == wire::JobState::ended ? Json(job.cause.status) : Json()},
       {"cause", job.cause.is_failure() ? cause : Json()}});
}

}  // namespace convene
