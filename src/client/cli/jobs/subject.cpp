#include "client/cli/jobs/subject.h"

#include <algorithm>

#include "client/cli/jobs/job_view.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

wire::JobSummary single_job_of(const Subject& subject) {
  if (subject.live) return subject.live->job;
  return subject.past ? subject.past->job : wire::JobSummary();
}

}  // namespace

bool Subject::includes(const wire::JobSummary& job) const {
  return log && log->is_array ? log->includes(job) : live && job.id == live->job.id;
}

wire::JobSummary Subject::summary() const {
  wire::JobSummary whole = single_job_of(*this);
  if (!log) return whole;
  whole.id = log->id;
  whole.name = log->name;
  whole.submitted_at = log->submitted_at;
  if (log->standing.started_at != 0) whole.started_at = log->standing.started_at;
  // The log is begun only once the pool has taken the job, which may have started by then.
  if (whole.started_at != 0) whole.submitted_at = std::min(whole.submitted_at, whole.started_at);
  whole.ended_at = log->ended_at;
  if (log->outcome) {
    whole.state = wire::JobState::ended;
    whole.cause = *log->outcome;
  } else if (log->is_array) {
    whole.state = whole.started_at != 0 ? wire::JobState::running : wire::JobState::queued;
    whole.cause = {};
  } else if (!live) {
    whole.state = wire::JobState::ending;  // the launcher has yet to finish, or to try again
  }
  return whole;
}

std::string Subject::headline() const {
  if (!log && past && past->origin.index)
    return fmt::format("index {} is {}", *past->origin.index, headline_of(past->job));
  if (!log) return headline_of(summary());
  const Standing& standing = log->standing;
  if (!log->is_array) {
    if (standing.attempt == 0) return headline_of(summary());
    return fmt::format("{}\nafter {}, it is job {}", headline_of(summary()),
                       counted(standing.attempt, "restart"), printable(standing.job_id));
  }
  std::string text = fmt::format("{}: {}", title_of(*log), fate_of(summary()));
  text += '\n' + standing.array.describe();
  if (live || past)
    text += fmt::format("\nindex {} is {}", standing.index, headline_of(single_job_of(*this)));
  return text;
}

Json Subject::to_json() const {
  Json json = json_of(summary());
  if (!log) return json;
  json.set("shown_id", log->standing.job_id).set("attempts", log->standing.attempt + 1);
  if (log->is_array)
    json.set("shown_index", log->standing.index).set("array", json_of(log->standing.array));
  return json;
}

void Subject::refuse_as_ended() const {
  fail("that job is no longer running\n{}", headline());
}

}  // namespace convene
