#pragma once

#include "client/cli/launch/batch.h"

namespace convene {

// On a terminal, a line that says what a slow launch waits for, or how far an array has come.
class Progress {
 public:
  explicit Progress(const RunOptions& options);

  void on_frame(const wire::Frame& frame);
  void advance(const Batch& batch, Tree& tree, JobOutput& output);
  Millis deadline() const { return next_; }

 private:
  std::string describe_launch(const Batch& batch) const;

  bool is_array_;
  Millis next_;  // kForever once there is nothing more to show
  bool asked_ = false;
  std::optional<wire::TreeState> state_;
};

}  // namespace convene
