#pragma once

#include <sys/types.h>

#include <memory>

#include "common/base/ids.h"
#include "common/os/linked_mpi.h"

namespace convene::exec {

// Finds out whether a rank, or any process below it, loads an MPI library: for when the program
// that was named is a wrapper. It looks at /proc from a thread of its own, since that can block, at
// times that grow by a quarter each. So it sees whatever runs for a fifth of the rank's life, and a
// day's job costs 70 looks.
class MpiWatch {
 public:
  // The age of the rank at which to make one: shorter jobs pay nothing.
  static constexpr Millis kFirstLook = 20;

  explicit MpiWatch(pid_t rank);
  MpiWatch(const MpiWatch&) = delete;
  MpiWatch& operator=(const MpiWatch&) = delete;
  // Does not wait for the thread.
  ~MpiWatch();

  std::optional<LinkedMpi> seen() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace convene::exec
