#pragma once

#include "common/wire/stack_messages.h"
#include "daemon/core/context.h"

namespace convene::core {

// Merges the hosts' stacks on their way up the tree, so that no daemon handles more than one report
// from each of its children. The root's is the one Answer to the query.
class Gatherings {
 public:
  // How much longer than a look the root takes at most.
  static constexpr Millis kSlack = 1000;

  explicit Gatherings(Context& context) : context_(context) {}

  // Call as the query passes on its way down.
  void begin(const wire::Query& query);
  // This host's own report, or a child's.
  void add(wire::Gathered part);

  Millis next_deadline() const { return deadlines_.next(); }
  void on_deadline();
  bool is_idle() const { return open_.empty(); }

 private:
  using Key = std::pair<std::uint64_t, std::uint32_t>;  // the client and its ticket
  struct Gathering {
    HostSet missing;
    wire::StacksReport report;
  };

  void finish(Key key);
  void send_up(const wire::Gathered& part);

  Context& context_;
  std::map<Key, Gathering> open_;
  Agenda<Key> deadlines_;
};

}  // namespace convene::core
