#pragma once

#include "client/cli/options/arguments.h"
#include "client/cli/streams/output_options.h"

namespace convene::torchrun {

// What --log-dir, --redirects, --tee and their kin ask for. With `stores_files`, it makes the
// folder for the files.
OutputOptions read_logs(const Arguments& line, bool stores_files);

}  // namespace convene::torchrun
