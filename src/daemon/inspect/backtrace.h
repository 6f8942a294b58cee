// One process's stack, from elfutils or gdb.
#pragma once

#include <sys/types.h>

#include "common/os/system.h"
#include "common/wire/state_messages.h"

namespace convene::inspect {

// Gives the frames, or an error, but no ranks.
wire::StackReport backtrace_of(pid_t pid, const Deadline& deadline);

std::vector<wire::StackFrame> parse_eu_stack(std::string_view output);
std::vector<wire::StackFrame> parse_gdb(std::string_view output);

}  // namespace convene::inspect
