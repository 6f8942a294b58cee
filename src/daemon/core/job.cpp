#include "daemon/core/job.h"

#include <fmt/core.h>

namespace convene::core {

Job::Job(wire::JobSpec job_spec, const TreeShape& shape)
    : spec(std::move(job_spec)),
      local(spec.placement.ranks_on(shape.self())),
      ranks(local.size()),
      store(spec.number) {
  for (const TreeShape::Branch& branch : shape.branches()) {
    below.push_back(spec.placement.ranks_on(branch.child, branch.end));
  }
  for (const wire::Entry& entry : spec.preput) store.add_preput(entry);
}

wire::Reply Job::check_rank(Rank rank) const {
  if (rank < spec.size()) return {};
  return {Status::invalid, fmt::format("there is no rank {} in a job of {}", rank, spec.size())};
}

}  // namespace convene::core
