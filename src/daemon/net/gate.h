#pragma once

#include <list>

#include "common/io/listener.h"
#include "common/wire/tree_messages.h"
#include "daemon/net/link.h"

namespace convene::net {

// The tree's port. A connection gets past it only by proving that it holds the secret, and those
// that have not are few and short-lived, so they cannot crowd the real ones out.
class Gate {
 public:
  using OnArrival = std::function<void(std::shared_ptr<Link>, wire::Hello)>;

  // The arriving link must be handed over or closed.
  Gate(io::Loop& loop, Fd listener, std::string secret, OnArrival on_arrival);

  std::uint16_t port() const { return port_; }
  // Where users bring the secret, a wrong one is a slip that both ends should hear of. Otherwise
  // such a caller is told nothing.
  void explain_refusals(std::function<void(const std::string& address)> on_other_secret) {
    on_other_secret_ = std::move(on_other_secret);
  }

 private:
  struct Stranger {
    std::shared_ptr<Link> link;
    Millis since;
  };
  using StrangerAt = std::list<Stranger>::iterator;

  void on_connection(Fd socket);
  void evict_one();
  void evict_overdue();
  void drop(StrangerAt stranger);

  io::Loop& loop_;
  std::string secret_;
  OnArrival on_arrival_;
  std::function<void(const std::string&)> on_other_secret_;
  std::uint16_t port_;
  io::Listener listener_;
  std::list<Stranger> strangers_;
  io::Timer patience_;
};

}  // namespace convene::net
