// Reading the words that start a Python.
#pragma once

#include <string>
#include <vector>

namespace convene::exec::python {

// The command in the first line of a file that starts with "#!", without an `env` before it.
std::vector<std::string> words_of_first_line(std::string start);
// Throws if one of the interpreter's flags keeps it from importing `sitecustomize` from PYTHONPATH.
void check_flags(const std::vector<std::string>& argv);

}  // namespace convene::exec::python
