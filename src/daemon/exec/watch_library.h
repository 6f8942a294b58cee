// The daemon's part in --watch: having the ranks load the library, and what it leaves behind.
#pragma once

#include "daemon/exec/inheritance.h"

namespace convene::exec {

// A rank's record is at this path with its number added.
std::string watch_record_prefix(std::string_view run_directory, std::string_view job_id);
// Puts the library before any that the user preloads.
void preload_watch_library(Variables& variables);
// Removes the rank's record. Gives its backtrace, safe to print, if it has crashed.
std::string take_watch_record(const std::string& prefix, Rank rank);

}  // namespace convene::exec
