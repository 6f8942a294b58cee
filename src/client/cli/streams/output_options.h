// How a job's output is to be shown and stored, as `convene run` and the other fronts ask for it.
#pragma once

#include <functional>
#include <string>

#include "common/wire/control_messages.h"

namespace convene {

// Labels and file names are patterns, in which these stand for:
//   %r  the rank's name: "3", or "17.3" in an array      %s  "stdout" or "stderr"
//   %h  its host's name                                  %p  its host's index
//   %g  its job within the run, counted from 0           %j  the same, counted from 1
//   %t  the time of day, in labels only                  %%  a percent sign
//   %l  its number on its host, with a route only        %a  the attempt, counted from 0
inline constexpr const char* kRankLabel = "[%r] ";
inline constexpr const char* kOpenMpiLabel = "[%j,%r]<%s>:";

// What becomes of one stream of one rank.
struct OutputRoute {
  bool stored = false;
  bool shown = true;
  bool labelled = false;  // where it is shown; its file has no labels
};

struct OutputOptions {
  std::string label;          // starts each line
  bool timestamps = false;    // the time goes before the label
  bool merge_errors = false;  // the ranks' standard error goes where their standard output does

  // One job at a time may write to the directory, whose files are "%r.out" and "%r.err". Patterns
  // name other files, within the directory if there is one. A stream with no file is shown.
  std::string directory;
  std::string out_file;
  std::string err_file;
  bool tee = false;         // what goes to a file is shown as well
  std::uint32_t umask = 0;  // taken from the modes of new files, as this process's own is
  // If it is set, this decides in place of `tee`, as torchrun's flags do. Not for a detached job.
  std::function<OutputRoute(std::uint32_t local_rank, wire::Stream)> route;

  bool stores_standard_output() const { return !directory.empty() || !out_file.empty(); }
};

// Where some output came from: what a pattern is filled in with.
struct OutputOrigin {
  std::string rank;
  std::string_view host;
  HostIndex host_index = 0;
  JobNumber job_in_run = 0;
  std::uint32_t local_rank = 0;
  std::uint32_t attempt = 0;
  wire::Stream stream = wire::Stream::out;
  Millis time = 0;  // since 1970
};

std::string fill_pattern(std::string_view pattern, const OutputOrigin& origin);

}  // namespace convene
