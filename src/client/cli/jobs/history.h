// Finished jobs, in the user's state directory. docs/job-state.md gives the format.
#pragma once

#include "common/wire/job.h"

namespace convene {

// Empty if there is no home.
std::string state_directory();

// A job that cannot be recorded is not a failed job, so this reports nothing.
void record_in_history(const wire::JobSummary& job) noexcept;

// Oldest first, without the lines that are damaged. Of a job it keeps the id, name, command, size,
// cause and times.
std::vector<wire::JobSummary> read_history();
// The latest one with this id or name.
std::optional<wire::JobSummary> find_in_history(std::string_view id_or_name);

}  // namespace convene
