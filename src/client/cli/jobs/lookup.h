// What a user means by an id, a name or a Slurm job's id. With none, it is the only job that has
// not ended. The root that has a run is asked first, and only then the disk: a run leaves its root
// once it has been stored, so it is always in one place or the other.
#pragma once

#include <functional>

#include "client/cli/jobs/subject.h"

namespace convene {

// What has not ended goes first, on this host before others, and then the latest. Throws if several
// match, or if a tree that may have it is silent. A pool narrows the search.
std::optional<Subject> identify(const std::string& wanted, std::string_view pool = {});
Subject require_subject(const std::string& wanted, std::string_view pool = {});
// The same, except that with no word given, a detached job that has ended will do if it is the only
// one. Like identify(), it leaves out the ranks of a finished job, which take long to look up.
Subject require_subject_or_only_log(const std::string& wanted, std::string_view pool = {});

// Does `work`, and if the job's daemons end meanwhile, does it again with what they left.
int with_subject(const std::string& wanted, const std::function<int(const Subject&)>& work);

// What became of a detached job whose log has no outcome, and whose tree has gone.
wire::Cause cause_of_unfinished_log();

}  // namespace convene
