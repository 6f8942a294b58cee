// What a look at a job's ranks has found. The history keeps the last one of a job that failed.
#pragma once

#include "client/display/json.h"
#include "common/wire/stack_messages.h"

namespace convene {

struct Findings {
  std::string kind;  // of the verdict; empty if there has been no look
  RankSet ranks;
  std::string summary;  // the verdict and the waits, in lines that are safe to print
  std::string stacks_text;
  std::vector<wire::StackGroup> stacks;
  Millis found_at = 0;  // by the monotonic clock; it is not stored

  std::string text() const {
    return stacks_text.empty() ? summary : summary + "\n\n" + stacks_text;
  }
  // Adds `verdict` and `stacks`, as `convene why --json` has them.
  void add_to(Json& report) const;

  Json to_record() const;
  static Findings from_record(const Json& record);
};

}  // namespace convene
