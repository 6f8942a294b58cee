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
  wire::JobSummary job;
  Origin origin;
};

std::vector<Listed> list_jobs(const Survey& survey, bool with_history) {
  std::vector<Listed> jobs;
  std::set<std::string> ids;
  for (const FoundTree& tree : survey.trees) {
    for (const wire::JobSummary& job : tree.state.jobs) {
      jobs.push_back({job, {tree.state.pool}});
      ids.insert(job.id);
    }
  }
  if (with_history) {
    for (PastJob& past : read_history()) {
      if (ids.insert(past.job.id).second) jobs.push_back({std::move(past.job), past.origin});
    }
  }
  // Many jobs of an array are submitted in one millisecond, and ID.9 goes before ID.10.
  std::ranges::sort(jobs, {}, [](const Listed& each) {
    return std::tuple(each.job.submitted_at, each.job.id.size(), std::string_view(each.job.id));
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

std::string note_on(const Listed& listed) {
  std::string cause(split(listed.job.cause.message, '\n')[0]);
  if (cause.empty() || !listed.origin.index) return cause;
  return fmt::format("index {}: {}", *listed.origin.index, cause);
}

void print_table(const std::vector<Listed>& jobs, const Survey& survey) {
  Table table({"ID", "NAME", "STATE", ">RANKS", "START", ">TIME", "COMMAND"});
  for (const Listed& listed : jobs) {
    const wire::JobSummary& job = listed.job;
    table.add({job.id, display_name(job), std::string(state_of(job)), std::to_string(job.size),
               clock_time(job.submitted_at), format_duration(elapsed(job)), command_line(job)},
              note_on(listed));
  }
  for (const std::string& id : survey.silent) table.add({id, "", "silent"});
  print(table.render(Screen::of_standard_output()));
}

int ps(const Arguments& arguments) {
  const Survey survey = survey_trees();
  const std::vector<Listed> jobs = list_jobs(survey, arguments.has("-a"));
  if (!arguments.has("--json")) {
    print_table(jobs, survey);
    return 0;
  }
  Json all = Json::array(jobs, [](const Listed& each) {
    return json_of(each.job).set("pool", Json::or_null(each.origin.pool));
  });
  for (const std::string& id : survey.silent) {
    all.push(json_of({.id = id}).set("state", "silent").set("pool", Json()));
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
