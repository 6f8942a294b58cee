// The user's state directory, and the files in it that hold the history. It may be on a file
// server, full or read-only, and other hosts may write to it at the same time.
#pragma once

#include <string>

namespace convene {

// Empty if there is no home.
std::string state_directory();

// Gives up in silence rather than hold up a job. The oldest lines make way for new ones.
void append_to_history_files(const std::string& line);
// Oldest first.
std::string read_history_files();

}  // namespace convene
