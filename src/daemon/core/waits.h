#pragma once

#include "daemon/core/agenda.h"
#include "daemon/core/effects.h"

namespace convene::core {

using WaitId = std::uint64_t;

// A request that has not been answered yet.
struct Wait {
  Ticket ticket;
  Proc waiter;
  wire::Kind kind = 0;  // that of the rank message: Fence, Get, Lookup and so on
  Proc target;          // of a get
  std::string key;      // of a get, or the name of a lookup
  Millis since = 0;
  // Set when it can only fail, but the failure is kept back until the job is told to end.
  bool stranded = false;
};

// Every unanswered request on this host. Taking one out is the only way to answer it, which is
// what gives each request exactly one reply.
class Waits {
 public:
  WaitId add(Wait wait, Millis deadline = kNever);
  Wait* find(WaitId id);
  std::optional<Wait> take(WaitId id);

  std::size_t count_of(Proc waiter) const;
  // Copies, because callers answer as they go.
  std::vector<WaitId> of(Proc waiter) const { return listed(by_waiter_, waiter); }
  std::vector<WaitId> targeting(Proc target) const { return listed(by_target_, target); }
  const std::map<WaitId, Wait>& all() const { return waits_; }

  Millis next_deadline() const { return deadlines_.next(); }
  std::optional<WaitId> next_overdue(Millis now) { return deadlines_.take_due(now); }

 private:
  using Index = std::map<Proc, std::set<WaitId>>;
  static std::vector<WaitId> listed(const Index& index, Proc proc);
  static void unlist(Index& index, Proc proc, WaitId id);

  WaitId last_id_ = 0;
  std::map<WaitId, Wait> waits_;
  Index by_waiter_;
  Index by_target_;
  Agenda<WaitId> deadlines_;
};

}  // namespace convene::core
