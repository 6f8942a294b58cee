#include "daemon/core/job.h"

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

}  // namespace convene::core
