// The two files that hold the history. Other hosts may write to them at the same time.
#pragma once

#include <string>

namespace convene {

// Gives whether it could, since that fails no job. The oldest lines make way for new ones.
bool append_to_history_files(const std::string& state_directory, const std::string& line);
// Oldest first.
std::string read_history_files();

}  // namespace convene
