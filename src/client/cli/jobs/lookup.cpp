#include "client/cli/jobs/lookup.h"

#include <algorithm>

#include "client/cli/jobs/history.h"
#include "client/cli/jobs/job_view.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kJobsListed = 8;

std::vector<FoundJob> jobs_matching(const Survey& survey, std::string_view wanted) {
  std::vector<FoundJob> matches;
  for (const FoundTree& tree : survey.trees) {
    for (const wire::JobSummary& job : tree.state.jobs) {
      if (job.id == wanted) return {{tree, job}};
      if (!wanted.empty() && display_name(job) != wanted) continue;
      // Only a sole match needs its tree, which may list thousands of jobs.
      matches.push_back({matches.empty() ? tree : FoundTree{}, job});
    }
  }
  return matches;
}

[[noreturn]] void refuse_to_choose(const std::vector<FoundJob>& matches, std::string_view wanted) {
  std::string list;
  for (std::size_t i = 0; i < std::min(matches.size(), kJobsListed); ++i) {
    list += '\n' + title_of(matches[i].job);
  }
  if (matches.size() > kJobsListed) list += "\nand more: see `convene ps`";
  if (wanted.empty())
    fail("there are {} jobs; give the id or name of one:{}", matches.size(), list);
  fail("{} jobs are named '{}'; give the id of one:{}", matches.size(), printable(wanted), list);
}

}  // namespace

std::optional<FoundJob> find_job(std::string_view id_or_name) {
  const Survey survey = survey_trees();
  std::vector<FoundJob> matches = jobs_matching(survey, id_or_name);
  if (matches.size() > 1) refuse_to_choose(matches, id_or_name);
  if (!matches.empty()) return std::move(matches.front());
  if (!survey.silent.empty()) throw Error(describe_silence(survey.silent.front()));
  return std::nullopt;
}

FoundJob require_job(std::string_view id_or_name) {
  if (auto found = find_job(id_or_name)) return std::move(*found);
  throw Error(describe_absence(id_or_name));
}

FoundJob require_job_or_record(std::string_view id_or_name) {
  if (auto found = find_job(id_or_name)) return std::move(*found);
  auto past = id_or_name.empty() ? std::nullopt : find_in_history(id_or_name);
  if (!past) throw Error(describe_absence(id_or_name));
  return {.job = std::move(*past)};
}

std::string describe_absence(std::string_view id_or_name) {
  if (id_or_name.empty()) {
    return fmt::format("no job is running on {}\n`convene ps -a` lists finished ones", host_name());
  }
  if (const auto past = find_in_history(id_or_name)) return headline_of(*past);
  return fmt::format("there is no job '{}' on {}\n`convene ps` lists the jobs",
                     printable(id_or_name), host_name());
}

}  // namespace convene
