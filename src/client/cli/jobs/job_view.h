// How every command shows a job.
#pragma once

#include "client/display/json.h"
#include "common/wire/control_messages.h"

namespace convene {

// The ranks of `convene fabric` run this, with the words that the user gave to `convene`.
inline constexpr std::string_view kTrafficProgram = "convene-traffic";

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

// The same for a whole run: "array 5f3a9c (sweep)".
std::string title_of(const wire::RunSummary& run);
// "120 of 500 jobs done, 8 running, 2 failed"
std::string describe(const wire::ArrayTally& tally);
Json json_of(const wire::ArrayTally& tally);
wire::ArrayTally tally_from(const Json& json);
// "3 of 500 jobs failed; to run them again: --array 4,7-8", or nothing if all succeeded.
std::string describe_unfinished(const wire::RunEnded& ended);

// The part of a job's id that names its tree.
inline std::string_view tree_of(std::string_view id) {
  return id.substr(0, id.find('.'));
}

}  // namespace convene
