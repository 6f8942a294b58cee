#pragma once

#include <list>

#include "daemon/core/context.h"

namespace convene::core {

// A fence climbs the tree to the root, and comes back down with its members' data. One whose
// members all share a host stays there. Fences over the same members are matched in the order in
// which each rank entered them, so every daemon gives the same fence the same number.
//
// It could turn round at the lowest daemon with all members below. But if that one died with the
// result half sent, nobody could finish the fence for the rest.
class Fences {
 public:
  using Members = std::vector<wire::Members>;

  // One fence, as far as it has come at this daemon.
  struct Round {
    std::uint32_t sequence = 0;
    std::uint32_t ranks_missing = 0;  // on this host
    HostSet hosts;                    // below this one, that have members
    HostSet hosts_missing;
    bool is_apex = false;  // it turns round here
    bool collect = false;
    Bytes sent_up;  // its FenceReady, once all below have entered
    std::map<Proc, WaitId> entered;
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

  // Call when there is a new link to a parent.
  void send_up_again();
  // Call once the job has been removed from the context.
  void forget(JobNumber job);

  const std::map<Members, std::list<Round>>& open() const { return open_; }

 private:
  using Queue = std::map<Members, std::list<Round>>::iterator;
  using RoundAt = std::list<Round>::iterator;

  // All the fences over one set of members. Once one has failed, every later one does.
  struct Series {
    std::uint32_t begun = 0;
    wire::Absentee failure;
  };

  std::pair<Queue, RoundAt> begin_round(const Members& members);
  std::optional<std::pair<Queue, RoundAt>> find_round(const Members& members,
                                                      std::uint32_t sequence);
  void advance(Queue queue, RoundAt round);
  void export_local_data(const Members& members, Round& round);
  void finish(Queue queue, RoundAt at, const wire::FenceDone& done, Bytes encoded = {});
  bool knows_any_of(const Members& members) const;
  wire::Absentee absentee_among(const Members& members) const;
  Store::Audience audience_of(const Members& members) const;

  Context& context_;
  std::map<Members, std::list<Round>> open_;
  std::map<Members, Series> series_;
};

}  // namespace convene::core
