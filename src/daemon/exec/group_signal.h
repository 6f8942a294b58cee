// Signals the process groups of ranks.
//
// A wrapper script often sends its program's output through tee. If SIGTERM ended that as well, the
// program would die of a broken pipe at the first line that it printed, before it had saved its
// work. So tee is spared, and ends when its input does. Ctrl-C is left as it is in a shell, since
// bash goes on with a script unless the command that it waits for dies of that signal.
#pragma once

#include <sys/types.h>

#include <set>

namespace convene::exec {

void signal_groups(const std::set<pid_t>& groups, int signal);

}  // namespace convene::exec
