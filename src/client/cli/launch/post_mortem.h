// What a launcher adds to the cause of a failure, once all of it is known.
#pragma once

#include "client/cli/launch/attempt_record.h"

namespace convene {

// Whether this is how an MPI library reports that the descriptor in PMI_FD is not open.
bool tells_of_lost_pmi_descriptor(std::string_view standard_error);

// Whether this is Python's debugger, asking for a command.
bool is_debuggers_prompt(std::string_view output);

// The other ranks that failed, folded by how, and a likely reason if there is one. Often empty.
std::string explain_failure(const AttemptRecord& attempt,
                            const std::vector<std::string>& host_names);

// The last lines of a rank's standard error; empty if there are none.
std::string quote_last_lines(const std::string& path);

}  // namespace convene
