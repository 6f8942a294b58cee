// The Python frames of a rank, which only py-spy can read out of an interpreter.
#pragma once

#include <sys/types.h>

#include <map>

#include "common/wire/stack_messages.h"

namespace convene::inspect {

// Innermost first, by thread.
using PythonStacks = std::map<pid_t, std::vector<wire::StackFrame>>;

bool is_python(pid_t process);
// Beside its interpreter, or in its PATH or this process's. Empty if there is none.
std::string find_py_spy(pid_t process);
// Without stopping the process. Empty if py-spy fails.
PythonStacks read_python_stacks(const std::string& py_spy, pid_t process, Millis patience);
PythonStacks parse_py_spy(std::string_view json, pid_t process);

}  // namespace convene::inspect
