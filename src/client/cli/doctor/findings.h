#pragma once

#include "client/cli/doctor/probe.h"
#include "common/os/capture.h"

namespace convene::doctor {

enum class Verdict { ok, note, warning, problem };

// All of its text is safe to print.
struct Finding {
  Verdict verdict;
  std::string check;
  std::string text;
  std::string remedy;
  bool operator==(const Finding&) const = default;
};

struct Visit {
  std::string route;        // "ssh" or "srun"; empty for this host
  std::string destination;  // "me@node1"
  std::string directory;
  std::string program;
};

std::vector<Finding> examine(const Visit& visit, const Capture& probe, const Facts& facts);
// The part of that which concerns the program. A host that `gets_copy` of convene also gets
// its PMIx server.
std::vector<Finding> examine_program(const Visit& visit, const Facts& facts, bool gets_copy);

}  // namespace convene::doctor
