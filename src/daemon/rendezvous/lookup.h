#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/io/stream.h"

namespace convene::rendezvous {

// Finds the addresses of a host without blocking. Nothing is remembered from one lookup to the
// next, since a pod's name appears late, and moves when the pod is replaced.
class Lookup {
 public:
  struct Result {
    std::vector<std::string> addresses;
    std::string problem;  // if there are none
  };

  // `on_done` is called once, later. It may discard the lookup, but not destroy it.
  Lookup(io::Loop& loop, const std::string& name, std::function<void(Result)> on_done);
  Lookup(const Lookup&) = delete;
  ~Lookup();

 private:
  void read_answer();

  std::function<void(Result)> on_done_;
  Result result_{.problem = "the name service does not answer"};
  pid_t program_ = 0;
  std::optional<io::Stream> output_;
  io::Timer done_;
};

}  // namespace convene::rendezvous
