#include "client/cli/launch/run_record.h"

#include <fmt/core.h>

namespace convene {

std::string RunRecord::name_of_rank(JobNumber of_job, Rank rank) const {
  std::string name = index ? fmt::format("{}.", *index) : "";
  if (of_job != job.number) name += fmt::format("job{}.", of_job);
  return name + std::to_string(rank);
}

}  // namespace convene
