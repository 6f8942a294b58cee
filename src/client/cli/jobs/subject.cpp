#include "client/cli/jobs/subject.h"

#include "client/cli/jobs/job_view.h"
#include "common/base/error.h"
#include "common/base/listing.h"

namespace convene {
namespace {

std::string mention_of_spawned_jobs(const wire::TreeState& tree, const wire::JobSummary& parent) {
  std::vector<std::string> titles;
  for (const wire::JobSummary& job : tree.jobs) {
    if (job.main == parent.number && job.number != job.main) titles.push_back(title_of(job));
  }
  return titles.empty() ? "" : "\nit has spawned " + name_some(titles);
}

}  // namespace

std::string Subject::headline() const {
  std::string text = headline_of(run.job);
  if (run.is_array()) {
    text = fmt::format("{}: {}\n{}", title_of(run), fate_of(run.job), describe(run.array));
    const wire::JobSummary* shown = live ? &*live : past ? &past->run.job : nullptr;
    if (shown != nullptr && shown->id != run.job.id) {
      text += fmt::format("\nindex {} is {}", run.shown_index, headline_of(*shown));
    }
  } else if (run.job.index != wire::kNoIndex) {
    text = fmt::format("index {} is {}", run.job.index, text);
  } else if (run.shown_attempt > 0) {
    text += fmt::format("\nafter {}, it is job {}", counted(run.shown_attempt, "restart"),
                        printable(shown_id));
  }
  return live ? text + mention_of_spawned_jobs(tree->state, *live) : text;
}

Json Subject::to_json() const {
  Json json = json_of(run.job);
  if (!is_whole_run()) return json;
  json.set("shown_id", shown_id).set("attempts", run.shown_attempt + 1);
  if (run.is_array()) json.set("shown_index", run.shown_index).set("array", json_of(run.array));
  return json;
}

void Subject::require_live() const {
  if (!live) fail("that job is no longer running\n{}", headline());
}

}  // namespace convene
