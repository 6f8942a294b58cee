// The options of `convene run` for input and output.
#pragma once

#include "client/cli/launch/run_options.h"

namespace convene {

inline constexpr Option kStreamOptions[] = {
    {"--label", "", "Start each line with [RANK]"},
    {"--output", "DIR", "Write DIR/RANK.out and DIR/RANK.err instead"},
    {"--tee", "", "With --output: show the output as well", false},
    {"--timestamps", "", "Start each line with the time", false},
    {"--stdin", "RANK|all|none", "Who reads standard input (rank 0)", false},
};

void read_streams(const Arguments& arguments, RunOptions& options);

}  // namespace convene
