#pragma once

#include "common/wire/control_messages.h"

namespace convene::core {

// The root's view of the hosts: which are up, how busy they are, and where new ranks go.
// Functions that place ranks throw Error for a request that can never be met.
class Slots {
 public:
  explicit Slots(const wire::TreeSpec& tree);

  void mark_up(HostIndex host, std::uint32_t cpus);
  void mark_lost(const HostSet& hosts, const std::string& problem);
  const RankSet& starting() const { return starting_; }
  const RankSet& lost() const { return lost_; }
  const std::vector<wire::HostSummary>& hosts() const { return hosts_; }

  // Gives a program without a count all that is left, and checks that the job could ever fit.
  void size_to_fit(wire::JobSpec& spec) const;
  std::optional<Placement> place_on_free_slots(const wire::JobSpec& spec) const;
  // Spawned ranks never queue, since their parents hold slots and wait for them.
  Placement place_on_least_busy(const wire::JobSpec& spec, HostIndex caller) const;

  void occupy(const wire::JobSpec& spec) { count(spec, 1); }
  void vacate(const wire::JobSpec& spec) { count(spec, -1); }

 private:
  std::uint32_t room_on(HostIndex host, const wire::JobSpec& spec, bool when_empty) const;
  std::uint32_t slots_per_rank(HostIndex host, const wire::JobSpec& spec) const;
  HostIndex host_named(const std::string& name, HostIndex caller) const;
  std::vector<HostIndex> candidates(const wire::Program& program, HostIndex caller) const;
  void count(const wire::JobSpec& spec, int sign);

  const wire::TreeSpec& tree_;
  std::vector<wire::HostSummary> hosts_;
  HostSet starting_;
  HostSet lost_;
};

}  // namespace convene::core
