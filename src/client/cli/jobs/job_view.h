// How every command shows a job.
#pragma once

#include "client/display/json.h"
#include "common/wire/job.h"

namespace convene {

// The ranks of `convene fabric` run this, with the words that the user gave to `convene`.
inline constexpr std::string_view kTrafficProgram = "convene-traffic";

// Its --name, else its program's.
std::string display_name(const wire::JobSummary& job);
// Its first program's words, or the `convene fabric` command that it stands for.
std::vector<std::string> command_of(const wire::JobSummary& job);
// "queued", "starting", "running", "ending", "succeeded" or "failed".
std::string_view state_of(const wire::JobSummary& job);
// How long it has run, or while it is queued, waited.
Millis elapsed(const wire::JobSummary& job);
// "job 5f3a9c (halo)", safe to print.
std::string title_of(const wire::JobSummary& job);
// "running for 3s", and any cause on lines of its own.
std::string fate_of(const wire::JobSummary& job);
// Its title, size and fate.
std::string headline_of(const wire::JobSummary& job);
Json json_of(const wire::JobSummary& job);

}  // namespace convene
