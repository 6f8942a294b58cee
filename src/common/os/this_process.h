// This process's variables, signals and limits.
#pragma once

#include <string>
#include <string_view>

namespace convene {

// A variable's value, or `otherwise` if it is empty or not set.
std::string variable_or(const std::string& name, std::string_view otherwise = {});
// SIGINT, SIGTERM, SIGHUP and SIGQUIT.
bool ends_job(int signal);
// Whether its parent is the init that convene leaves behind when it is a container's process 1.
// Then all that this process has started is killed when it exits.
inline bool ends_its_container = false;
// As far as the hard limit allows.
void raise_descriptor_limit();

}  // namespace convene
