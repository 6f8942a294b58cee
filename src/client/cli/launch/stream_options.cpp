#include "client/cli/launch/stream_options.h"

namespace convene {

void read_streams(const Arguments& arguments, RunOptions& options) {
  options.label = arguments.has("--label");
  options.output_directory = arguments.text("--output");
  read_input_mode(arguments.text("--stdin", "0"), options.job);
}

}  // namespace convene
