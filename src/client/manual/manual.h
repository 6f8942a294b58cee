// The manual pages and shell completions, made from the tables that --help reads.
#pragma once

#include <string>

#include "client/cli/options/options.h"

namespace convene::manual {

// "convene-fabric-check"
std::string page_name(const Command& command);
std::string overview_page();
std::string command_page(const Command& command);
// From the output of `convened --help`.
std::string daemon_page(std::string_view help);

// The words that stand for @TABLE@ in the scripts of contrib/completions, one a line:
// 'COMMAND|FLAG|COUNT|KIND|HELP'. COUNT values of that KIND follow FLAG, and a row without a FLAG
// is about the command and its operands. KIND is file, directory, program, host, job, other, or
// "word A B C".
std::string completion_table();

}  // namespace convene::manual
