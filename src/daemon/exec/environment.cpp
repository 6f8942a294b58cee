#include "daemon/exec/environment.h"

#include <algorithm>

#include "common/base/text.h"
#include "daemon/exec/watch_library.h"

namespace convene::exec {
namespace {

// Linux starts no program with a longer one. Only a list of thousands of hosts comes near.
constexpr std::size_t kLongestValue = 127 * limits::kKiB;

std::string entry_of(std::string_view name, std::string_view value) {
  std::string entry;
  entry.reserve(name.size() + 1 + value.size());
  entry.append(name).append("=").append(value);
  return entry;
}

std::vector<std::string> entries_of(const Variables& variables) {
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(entry_of(name, value));
  return entries;
}

Variables users_variables(const wire::JobSpec& spec, const wire::Program& program,
                          const HostFacts& host) {
  Variables variables = inherited_variables(spec, host);
  for (const std::string& name : program.unset) variables.erase(name);
  for (const std::string& entry : program.env) assign(variables, entry);
  return variables;
}

}  // namespace

std::vector<std::string> users_environment(const wire::JobSpec& spec, const wire::Program& program,
                                           const HostFacts& host) {
  return entries_of(users_variables(spec, program, host));
}

Environment::Environment(const wire::JobSpec& spec, const wire::Program& program,
                         const HostFacts& host, const JobFacts& job,
                         const wire::RankBinding& any_binding) {
  Variables variables = users_variables(spec, program, host);
  const JobView view{spec, program, host, job, variables};
  template_ = rank_template_of(view);
  Variables added;
  for (const Variable* variable : variables_for(view)) {
    const auto users = variables.find(variable->name);
    if (std::ranges::count(program.unset, variable->name) > 0) continue;
    if (users != variables.end() && variable->strength == Strength::yields) continue;
    const Value value = variable->of_job != nullptr ? variable->of_job(view) : std::nullopt;
    if (users != variables.end()) variables.erase(users);
    if (value && value->size() < kLongestValue) added.emplace(variable->name, *value);
    if (variable->of_rank != nullptr) of_each_rank_.push_back(variable);
    if (variable->holds_pid()) pid_variable_ = variable->name;
  }
  variables.merge(added);
  if (spec.watch) preload_watch_library(variables);
  if (!program.directory.empty() && std::ranges::count(program.unset, "PWD") == 0) {
    variables["PWD"] = working_directory(spec, program);
    if (!variables["PWD"].starts_with('/')) variables.erase("PWD");  // the job has no directory
  }
  for (const std::string& entry : any_binding.env) {
    variables.erase(std::string(variable_name(entry)));
  }
  shared_ = entries_of(variables);
}

std::vector<std::string> Environment::of_rank(Rank rank, std::uint32_t local_rank,
                                              const wire::RankBinding& binding) const {
  std::vector<std::string> entries = binding.env;
  for (const Variable* variable : of_each_rank_) {
    if (const Value value = variable->of_rank({template_, rank, local_rank, binding})) {
      entries.push_back(entry_of(variable->name, *value));
    }
  }
  return entries;
}

std::string working_directory(const wire::JobSpec& spec, const wire::Program& program) {
  if (program.directory.empty()) return spec.directory;
  if (program.directory.starts_with('/') || spec.directory.empty()) return program.directory;
  return spec.directory + '/' + program.directory;
}

}  // namespace convene::exec
