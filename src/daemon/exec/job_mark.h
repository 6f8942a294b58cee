// Tells which job a process belongs to, long after its rank has gone.
//
// Its process group will not do, since a daemon makes its own. Nor will its environment, which
// `env -i` clears and a program that sets its title writes over, and which cannot be read without
// the risk of blocking. So each rank starts with a number of its job's as its limit on file locks.
// Every descendant inherits that limit, and Linux does not enforce it.
#pragma once

#include <sys/resource.h>

#include <utility>

#include "common/base/ids.h"

namespace convene::exec {

// For Command::limits. Where the hard limit is not infinite, it cannot be set.
std::pair<int, rlimit> mark_of_job(JobNumber job);
// 0 unless the process has the mark of one of this daemon's jobs.
JobNumber job_marked_on(pid_t pid);

}  // namespace convene::exec
