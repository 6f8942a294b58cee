#include "client/cli/jobs/subject.h"

#include <algorithm>

#include "client/cli/jobs/job_view.h"
#include "common/base/error.h"
#include "common/base/listing.h"
#include "common/base/text.h"

namespace convene {
namespace {

wire::JobSummary single_job_of(const Subject& subject) {
  if (subject.live) return subject.live->job;
  return subject.past ? subject.past->job : wire::JobSummary();
}

std::string headline_of_array(const Subject& subject) {
  const Standing& standing = subject.log->standing;
  std::string text = fmt::format("{}: {}\n{}", title_of(*subject.log), fate_of(subject.summary()),
                                 standing.array.describe());
  if (subject.live || subject.past)
    text += fmt::format("\nindex {} is {}", standing.index, headline_of(single_job_of(subject)));
  return text;
}

std::string mention_of_spawned_jobs(const FoundJob& found) {
  std::vector<std::string> titles;
  for (const wire::JobSummary& job : found.tree.state.jobs) {
    if (job.run == found.job.number && job.number != job.run) titles.push_back(title_of(job));
  }
  return titles.empty() ? "" : "\nit has spawned " + name_some(titles);
}

}  // namespace

bool FoundBatch::includes(const wire::JobSummary& job) const {
  return job.batch == number && wire::job_number(tree.state.id, job.id) != 0;
}

std::vector<wire::JobSummary> FoundBatch::jobs() const {
  std::vector<wire::JobSummary> own;
  for (const wire::JobSummary& job : tree.state.jobs) {
    if (includes(job) && job.number == job.run) own.push_back(job);
  }
  return own;
}

bool Subject::includes(const wire::JobSummary& job) const {
  return batch ? batch->includes(job) : live && job.id == live->job.id;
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
  std::string text = log && log->is_array ? headline_of_array(*this) : headline_of(summary());
  if (!log && past && past->origin.index)
    text = fmt::format("index {} is {}", *past->origin.index, text);
  if (log && !log->is_array && log->standing.attempt > 0) {
    text += fmt::format("\nafter {}, it is job {}", counted(log->standing.attempt, "restart"),
                        printable(log->standing.job_id));
  }
  if (const std::size_t count = !log && batch ? batch->jobs().size() : 0; count > 1) {
    text += fmt::format("\nit is the oldest of its array's {} running or queued jobs", count);
  }
  return live ? text + mention_of_spawned_jobs(*live) : text;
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
