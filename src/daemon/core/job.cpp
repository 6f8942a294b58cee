#include "daemon/core/job.h"

#include <fmt/core.h>

namespace convene::core {

Job::Job(wire::JobSpec job_spec, const TreeShape& shape)
    : spec(std::move(job_spec)),
      local(spec.placement.ranks_on(shape.self())),
      ranks(local.size()),
      store(spec.number) {
  const HostIndex end = shape.is_root() ? limits::kHosts + 1 : shape.place().end;
  ranks_below = spec.placement.ranks_on(shape.self() + 1, end);
  hosts_below = spec.placement.hosts().intersection(HostSet::span(shape.self() + 1, end));
  for (const wire::Entry& entry : spec.preput) store.add_preput(entry);
}

wire::Reply Job::check_rank(Rank rank) const {
  if (rank < spec.size()) return {};
  return {Status::invalid, fmt::format("there is no rank {} in a job of {}", rank, spec.size())};
}

}  // namespace convene::core
