#pragma once

#include <string>
#include <vector>

#include "common/base/ids.h"

namespace convene {

// A short command, and what came of it.
struct Errand {
  std::vector<std::string> words;
  std::vector<std::string> environment;

  std::string out;  // both are cut off at 1 MiB
  std::string err;
  bool timed_out = false;
  Millis elapsed = 0;
};

// Runs several at a time, each with `input` on its standard input and for at most `patience`.
void run_errands(std::vector<Errand>& errands, std::string_view input, Millis patience);

}  // namespace convene
