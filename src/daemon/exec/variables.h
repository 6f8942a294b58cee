// The variables that convene sets. Scripts and libraries learn who they are from the variables of
// whichever launcher they were written for, so a rank gets those of all the common ones. Each
// launcher or framework has one table in variables.cpp, and a test holds
// docs/reference/variables.md to them.
#pragma once

#include "daemon/exec/inheritance.h"

namespace convene::exec {

// What the values are made from that all of a program's ranks on this host share.
struct JobView {
  const wire::JobSpec& spec;
  const wire::Program& program;
  const HostFacts& host;
  const JobFacts& job;
  const Variables& users;  // what the ranks inherit, or were given with -x
};

// The little of that which the ranks' own values need. They are made off the loop.
struct RankTemplate {
  std::uint32_t threads = 0;  // for a rank that is not bound; 0 if convene is not to say
  bool is_spawned = false;
  bool favour_torch = false;
  bool is_watched = false;
  std::string run_directory;
  std::string job_id;
};
RankTemplate rank_template_of(const JobView& view);

struct RankView {
  const RankTemplate& shared;
  Rank rank;
  std::uint32_t local_rank;
  const wire::RankBinding& binding;
};

// Nothing leaves the variable unset.
using Value = std::optional<std::string>;

// Those that say who a rank is replace the user's values. The rest yield to them.
enum class Strength : std::uint8_t { replaces, yields };

struct Variable {
  constexpr Variable(std::string_view called, Value (*value)(const JobView&),
                     Strength how = Strength::replaces)
      : name(called), of_job(value), strength(how) {}
  constexpr Variable(std::string_view called, Value (*value)(const RankView&),
                     Strength how = Strength::replaces)
      : name(called), of_rank(value), strength(how) {}
  // Only the new process knows its pid, so it fills that in itself.
  struct Pid {};
  constexpr Variable(std::string_view called, Pid) : name(called) {}
  bool holds_pid() const { return of_job == nullptr && of_rank == nullptr; }

  std::string_view name;
  Value (*of_job)(const JobView&) = nullptr;
  Value (*of_rank)(const RankView&) = nullptr;
  Strength strength = Strength::replaces;
};

// The rows of all the tables that apply to this job.
std::vector<const Variable*> variables_for(const JobView& view);

// Where a function under PyTorch's @record writes its exception.
std::string torch_error_file(std::string_view run_directory, std::string_view job_id, Rank rank);

}  // namespace convene::exec
