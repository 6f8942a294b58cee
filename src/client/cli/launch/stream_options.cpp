#include "client/cli/launch/stream_options.h"

#include "common/base/error.h"

namespace convene {

void read_streams(const Arguments& arguments, RunOptions& options) {
  OutputOptions& output = options.output;
  if (arguments.has("--label")) output.label = kRankLabel;
  output.timestamps = arguments.has("--timestamps");
  output.directory = arguments.text("--output");
  output.tee = arguments.has("--tee");
  if (output.tee && output.directory.empty()) fail("--tee goes with --output DIR");
  read_input_mode(arguments.text("--stdin", "0"), options.job);
}

}  // namespace convene
