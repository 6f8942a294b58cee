#pragma once

#include <list>

#include "daemon/core/context.h"

namespace convene::core {

// A fence climbs the tree until it reaches the lowest daemon with all of its members below, and
// comes back down with their data. Fences over the same members are matched in the order in which
// each rank entered them.
class Fences {
 public:
  using Members = std::vector<wire::Members>;

  // One fence, as far as it has come at this daemon.
  struct Round {
    std::uint32_t id = 0;
    std::uint32_t ranks_missing = 0;  // on this host
    std::uint32_t children_missing = 0;
    bool is_apex = false;  // all members are on or below this host, so it turns round here
    bool collect = false;
    bool sent_up = false;
    std::map<Proc, WaitId> entered;
    std::map<HostIndex, std::uint32_t> children;  // their ids for it
    std::string records;
    std::vector<std::pair<Proc, std::uint32_t>> exported;  // owners and their versions
  };

  explicit Fences(Context& context) : context_(context) {}

  // Fills in and orders the members, or says why `caller` cannot enter a fence over them.
  wire::Reply prepare(Proc caller, Members& members) const;
  void enter(Proc caller, WaitId wait, const Members& members, bool collect);
  void on_ready(HostIndex child, const wire::FenceReady& ready);
  void on_done(const wire::Frame& frame);
  // Call when ranks have gone.
  void fail_those_missing_a_member();

  const std::map<Members, std::list<Round>>& open() const { return open_; }

 private:
  using Queue = std::map<Members, std::list<Round>>::iterator;
  using RoundAt = std::list<Round>::iterator;

  template <class Predicate>
  std::pair<Queue, RoundAt> first_round_lacking(const Members& members, Predicate has_it);
  Round new_round(const Members& members);
  void advance(Queue queue, RoundAt round);
  void export_local_data(const Members& members, Round& round);
  void finish(Queue queue, RoundAt at, const wire::FenceDone& done, Bytes encoded = {});
  wire::Absentee absentee_among(const Members& members) const;
  Store::Audience audience_of(const Members& members) const;

  Context& context_;
  std::map<Members, std::list<Round>> open_;
  std::map<std::uint32_t, std::pair<Queue, RoundAt>> sent_up_;
  std::uint32_t rounds_begun_ = 0;
};

}  // namespace convene::core
