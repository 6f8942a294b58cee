// convene ps: this user's jobs.
#include <algorithm>
#include <ctime>
#include <set>
#include <tuple>

#include "client/cli/jobs/history.h"
#include "client/cli/jobs/job_view.h"
#include "client/cli/options/arguments.h"
#include "client/cli/tree/discovery.h"
#include "client/display/console.h"
#include "client/display/screen.h"
#include "common/base/text.h"

namespace convene {
namespace {

struct Listed {
  wire::RunSummary run;
  std::string pool;
};

// A run is one row. The running jobs of an array, and spawned jobs, have rows of their own as well.
std::vector<Listed> list_jobs(const Survey& survey, bool with_history) {
  std::vector<Listed> jobs;
  for (const FoundTree& tree : survey.trees) {
    for (const wire::RunSummary& run : tree.state.runs) {
      if (with_history || !run.has_ended()) jobs.push_back({run, tree.state.pool});
    }
    for (const wire::JobSummary& job : tree.state.jobs) {
      if (job.index != wire::kNoIndex || job.number != job.main)
        jobs.push_back({{job}, tree.state.pool});
    }
  }
  if (with_history) {
    std::set<std::string> ids;
    for (const Listed& each : jobs) ids.insert(each.run.job.id);
    for (PastJob& past : read_history()) {
      if (ids.insert(past.run.job.id).second) jobs.push_back({std::move(past.run), past.pool});
    }
  }
  // Many jobs of an array are submitted in one millisecond, and ID.9 goes before ID.10.
  std::ranges::sort(jobs, {}, [](const Listed& each) {
    const wire::JobSummary& job = each.run.job;
    return std::tuple(job.submitted_at, job.id.size(), std::string_view(job.id));
  });
  return jobs;
}

// "14:05" within the last day, else "Mar 07".
std::string clock_time(Millis time) {
  constexpr std::time_t kDay = 24L * 60 * 60;
  const std::time_t seconds = time / 1000;
  std::tm local{};
  if (localtime_r(&seconds, &local) == nullptr) return "";
  char text[32];
  const bool is_recent = std::time(nullptr) - seconds < kDay;
  return {text, strftime(text, sizeof text, is_recent ? "%H:%M" : "%b %d", &local)};
}

std::string command_line(const wire::JobSummary& job) {
  std::vector<std::string> words;
  for (const std::string& word : command_of(job)) words.push_back(shell_quote(word));
  return join(words, " ");
}

std::string note_on(const wire::RunSummary& run) {
  if (run.is_array()) return describe(run.array);
  std::string cause = run.job.cause.text();
  cause.resize(std::min(cause.size(), cause.find('\n')));
  if (run.job.index == wire::kNoIndex) return cause;
  return fmt::format("index {}{}{}", run.job.index, cause.empty() ? "" : ": ", cause);
}

void print_table(const std::vector<Listed>& jobs, const Survey& survey) {
  Table table({"ID", "NAME", "STATE", ">RANKS", "START", ">TIME", "COMMAND"});
  for (const Listed& listed : jobs) {
    const wire::JobSummary& job = listed.run.job;
    table.add({job.id, job.name, std::string(state_of(job)), std::to_string(job.size),
               clock_time(job.submitted_at), format_duration(elapsed(job)), command_line(job)},
              note_on(listed.run));
  }
  for (const SilentTree& tree : survey.silent)
    table.add({tree.entry.id, tree.entry.name, "silent"}, tree.problem);
  print(table.render(Screen::of_standard_output()));
}

int ps(const Arguments& arguments) {
  Survey survey;
  survey.add_all_registered();
  const std::vector<Listed> jobs = list_jobs(survey, arguments.has("-a"));
  if (!arguments.has("--json")) {
    print_table(jobs, survey);
    return 0;
  }
  Json all = Json::array(jobs, [](const Listed& each) {
    const wire::RunSummary& run = each.run;
    Json json = json_of(run.job);
    json.set("pool", Json::or_null(each.pool)).set("slurm_job", Json::or_null(run.slurm_job));
    return json.set("index", Json::or_null(run.job.index, wire::kNoIndex))
        .set("array", run.is_array() ? json_of(run.array) : Json());
  });
  for (const SilentTree& tree : survey.silent) {
    const wire::JobSummary job{.id = tree.entry.id, .name = tree.entry.name};
    all.push(json_of(job).set("state", "silent").set("pool", Json::or_null(tree.entry.pool)));
  }
  print(all.dump());
  return 0;
}

constexpr Option kPsOptions[] = {{"-a, --all", "", "List finished jobs too"}, kJsonOption};
constexpr OptionGroup kPsGroups[] = {{"Options", kPsOptions}};

}  // namespace

extern constinit const Command kPsCommand{
    .name = "ps",
    .summary = "List your jobs",
    .groups = kPsGroups,
    .examples = "convene ps\nconvene ps -a --json",
    .main = ps,
};

}  // namespace convene
