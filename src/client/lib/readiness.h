#pragma once

#include "common/os/fd.h"

namespace convene::client {

// The descriptor behind convene_fd(). The socket alone would not do: a reply may have been read by
// another call, or a get answered without the daemon.
class Readiness {
 public:
  // Made on first use. `socket` is -1 if there is none.
  int fd(int socket);
  void forget_socket(int socket);
  // Counts the requests that have finished without their owner's knowledge.
  void add_unseen();
  void remove_unseen();
  // After a fork, when the descriptors are the parent's.
  void close();

 private:
  Fd epoll_;
  Fd bell_;
  std::size_t unseen_ = 0;
};

}  // namespace convene::client
