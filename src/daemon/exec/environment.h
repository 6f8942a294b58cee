// The variables that a rank starts with: those that it inherits (inheritance.h), and those that
// convene sets (variables.h). docs/reference/variables.md describes both.
#pragma once

#include "daemon/core/job.h"
#include "daemon/exec/variables.h"

namespace convene::exec {

// For the ranks of one program on this host. It does not change, so threads can share it.
class Environment {
 public:
  Environment(const wire::JobSpec& spec, const wire::Program& program, const HostFacts& host,
              const JobFacts& job, const wire::RankBinding& any_binding);

  const std::vector<std::string>& shared() const { return shared_; }
  // None of these names is in `shared`.
  std::vector<std::string> of_rank(Rank rank, std::uint32_t local_rank,
                                   const wire::RankBinding& binding) const;
  // The variable that is to hold each rank's own pid; usually none.
  std::string_view pid_variable() const { return pid_variable_; }

 private:
  RankTemplate template_;
  std::vector<std::string> shared_;
  std::vector<const Variable*> of_each_rank_;
  std::string_view pid_variable_;
};

// The launcher's variables as they apply on this host, with the program's own over them.
std::vector<std::string> users_environment(const wire::JobSpec& spec, const wire::Program& program,
                                           const HostFacts& host);

std::string working_directory(const wire::JobSpec& spec, const wire::Program& program);

}  // namespace convene::exec
