// Runs short programs and captures their output, for callers that have no event loop.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/base/ids.h"

namespace convene {

// A program to run, and what came of it.
struct Capture {
  std::vector<std::string> words;  // the first is looked for in PATH
  std::vector<std::string> environment;

  int start_error = 0;  // an errno, if it could not be started; `err` then says so in words
  std::string out;      // both are cut off at 1 MiB
  std::string err;
  bool timed_out = false;
  Millis elapsed = 0;
};

// Runs several at a time, and kills any that takes longer than `patience`. Each gets `input`, which
// must fit in a pipe, on its standard input.
void run_and_capture(std::span<Capture> programs, std::string_view input, Millis patience);

}  // namespace convene
