#pragma once

#include <poll.h>

#include <functional>
#include <span>
#include <vector>

#include "common/os/fd.h"
#include "daemon/front/pmix/admission/greeting.h"

namespace convene::pmix {

// Accepts the ranks' connections, and lets through those of this user that have sent a whole,
// well-formed greeting. One silent or stray connection would otherwise freeze or crash libpmix.
class Gate {
 public:
  // The greeting is still unread on the connection, which is closed unless it is moved away.
  using Admit = std::function<void(const Greeting&, Fd&)>;

  // `waiting` are connections that were accepted before.
  Gate(Fd listener, std::vector<Fd> waiting);
  void open(std::size_t ranks, Admit admit);
  // Some of them may be closed.
  const std::vector<Fd>& waiting() const { return waiting_; }

  void add_polls(std::vector<pollfd>& polls) const;
  // `polls` are those that add_polls() added.
  void on_polled(std::span<const pollfd> polls);

 private:
  void accept_all();
  void examine(Fd& connection, short events);

  Fd listener_;
  std::size_t most_waiting_ = 0;
  Admit admit_;
  std::vector<Fd> waiting_;  // oldest first
};

}  // namespace convene::pmix
