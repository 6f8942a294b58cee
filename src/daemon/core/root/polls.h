// Questions that the root itself puts to the hosts, such as how many GPUs each has. They travel as
// the queries of a client do.
#pragma once

#include <functional>

#include "daemon/core/context.h"

namespace convene::core {

class Polls {
 public:
  using OnDone = std::function<void(std::vector<wire::Answer>)>;

  explicit Polls(Context& context) : context_(context) {}

  // Calls back once, and never before it returns, with the answers that came within `patience`.
  void ask(wire::Query query, Millis patience, OnDone on_done);
  void on_answer(wire::Answer answer);
  void on_hosts_lost(const HostSet& hosts);

  Millis next_deadline() const { return deadlines_.next(); }
  void on_deadline();
  bool is_idle() const { return polls_.empty(); }

 private:
  struct Poll {
    HostSet missing;
    OnDone on_done;
    std::vector<wire::Answer> answers;
  };

  Context& context_;
  std::map<std::uint32_t, Poll> polls_;  // by ticket
  Agenda<std::uint32_t> deadlines_;
  std::uint32_t last_ticket_ = 0;
};

}  // namespace convene::core
