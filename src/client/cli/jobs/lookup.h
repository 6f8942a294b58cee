// Which job a user means by an id or a name.
#pragma once

#include "client/cli/tree/discovery.h"

namespace convene {

struct FoundJob {
  FoundTree tree;
  wire::JobSummary job;
};

// A job that has not ended, by id or name; with neither, the only one. Throws if several match, or
// if none does while a tree is silent.
std::optional<FoundJob> find_job(std::string_view id_or_name);
// The same, but throws an Error that says what became of the job, or which jobs there are.
FoundJob require_job(std::string_view id_or_name);
// The same, but a finished job will do. That has no tree.
FoundJob require_job_or_record(std::string_view id_or_name);

// Why find_job() found nothing.
std::string describe_absence(std::string_view id_or_name);

}  // namespace convene
