// Text files as editors on any system save them.
#pragma once

#include <string>
#include <string_view>

namespace convene {

// Gives UTF-8 with "\n" line ends, from text with any line ends. It is UTF-8, unless a byte-order
// mark says UTF-16 or UTF-32. Marks and other invisible characters go, and no-break spaces become
// spaces.
std::string clean_text(std::string bytes);

// The clean text of a file. `what` names it in errors: "hostfile".
std::string read_text_file(const std::string& path, std::string_view what);

}  // namespace convene
