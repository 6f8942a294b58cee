#pragma once

#include "client/cli/options/arguments.h"
#include "client/cli/streams/output_options.h"

namespace convene::torchrun {

// What --log-dir, --redirects, --tee and their kin ask for, with the folder for the files.
class Logs {
 public:
  explicit Logs(const Arguments& line);
  Logs(const Logs&) = delete;
  // Removes the folder if it has stayed empty, as on each host but the first.
  ~Logs();

  const OutputOptions& output() const { return output_; }

 private:
  OutputOptions output_;
  std::string folder_;
  bool is_temporary_ = false;
};

}  // namespace convene::torchrun
