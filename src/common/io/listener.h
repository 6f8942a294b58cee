#pragma once

#include "common/io/loop.h"
#include "common/os/fd.h"

namespace convene::io {

// Accepts connections, as non-blocking descriptors. When it runs out of descriptors it says so and
// tries again later, rather than spin.
class Listener {
 public:
  Listener(Loop& loop, Fd socket, std::function<void(Fd)> on_connection,
           std::function<void(int error)> on_shortage);

 private:
  void accept_some();

  Fd socket_;
  std::function<void(Fd)> on_connection_;
  std::function<void(int error)> on_shortage_;
  Watch readable_;
  Timer retry_;
};

}  // namespace convene::io
