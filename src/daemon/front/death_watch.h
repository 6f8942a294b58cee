// Ranks can wait for news that others of their job have died. This holds those requests.
//
// The core hears of distant exits in batches. Under ULFM the root also announces each death at
// once, and those are kept here, so that whoever has been told of a death finds it in the list.
#pragma once

#include "daemon/core/node.h"

namespace convene::front {

class DeathWatch {
 public:
  explicit DeathWatch(const core::Node& node) : jobs_(node.context().jobs) {}

  void add(JobNumber job, const RankSet& announced);
  RankSet dead_of(JobNumber job) const;

  // Gives nothing if fewer than `at_least` have died; take_due() then has the reply in time.
  std::optional<wire::Reply> ask(JobNumber job, const core::Ticket& ticket, std::uint32_t at_least);
  std::vector<core::Response> take_due();
  void cancel(JobNumber job, std::uint64_t connection);
  void forget(JobNumber job);

 private:
  std::optional<wire::Reply> reply_for(JobNumber job, std::uint32_t at_least) const;

  const std::map<JobNumber, core::Job>& jobs_;
  std::map<JobNumber, RankSet> announced_;
  std::map<JobNumber, std::multimap<std::uint32_t, core::Ticket>> waiting_;  // by `at_least`
};

}  // namespace convene::front
