// At a rendezvous, each host's ranks run the programs of their own copy of the command, with its
// variables and directory. But the root knows only its own, and every job that it launches is made
// from those.
#pragma once

#include "common/wire/job.h"

namespace convene::wire {

struct OwnCommand {
  // Both are as the user gave them, and there are equally many of each.
  std::vector<Program> roots;
  std::vector<Program> own;
  void fields(Fields& f) { f("roots", roots)("own", own); }

  // The root's job as this host is to run it. What the root has changed in the command since it was
  // given, such as the path of a shipped file, is changed here too.
  JobSpec applied_to(JobSpec job) const;
};

}  // namespace convene::wire
