// What each host has free, and so where a job can go. The root only counts slots and GPUs. Each
// host picks the GPUs and cores of its ranks, and holds a job back while another has them. The
// dealing itself is the placer's, as for any job.
#pragma once

#include "common/placer/placer.h"
#include "daemon/core/root/hardware.h"

namespace convene::core {

// What a job takes of one host.
struct Usage {
  std::uint32_t slots = 0;
  std::uint32_t gpus = 0;
};

// Where a job goes, and what it takes there until it ends.
struct Allotment {
  Placement placement;
  std::vector<std::uint32_t> counts;  // of each program's ranks
  std::map<HostIndex, Usage> usage;

  void apply_to(wire::JobSpec& spec) const;
};

class Resources {
 public:
  Resources(const wire::TreeSpec& tree, const Members& members)
      : tree_(tree), members_(members), used_(tree.hosts.size()) {}

  void add_host() { used_.emplace_back(); }
  void set_slot_per_gpu() { slot_per_gpu_ = true; }
  bool has_slot_per_gpu() const { return slot_per_gpu_; }

  // For a job that queues. The first throws an Error if the job could never fit, and settles how
  // many ranks it has. The second gives nothing while too little is free.
  Allotment place_if_idle(const wire::JobSpec& spec, const Hardware::View& view) const;
  std::optional<Allotment> place_now(const wire::JobSpec& spec, const Hardware::View& view) const;
  // Whether it would fit if no slot were busy, and if besides every absent host were back.
  bool fits(const wire::JobSpec& spec, const Hardware::View& view) const {
    return room_for_all(spec, view, When::idle).is_enough;
  }
  bool may_fit_later(const wire::JobSpec& spec, const Hardware::View& view) const {
    return room_for_all(spec, view, When::all_are_back).is_enough;
  }
  // Spawned ranks never queue, since their parents hold slots and wait for them. Throws for a host
  // that cannot be used.
  Allotment place_spawn(const wire::JobSpec& spec, HostIndex caller) const;
  // For a job that came with its placement.
  Allotment allot(const wire::JobSpec& spec, Placement placement,
                  const Hardware::View& view = {}) const;

  void take(const Allotment& allotment);
  void give_back(const Allotment& allotment);
  std::uint32_t busy_slots(HostIndex host) const { return used_[host].slots; }
  std::uint32_t total_slots() const;
  // How many CPUs fall to each of the job's ranks, by node rank.
  std::vector<std::uint32_t> cpu_shares(const Allotment& allotment) const;

 private:
  enum class When { now, idle, all_are_back };
  struct Room {
    std::vector<Capacity> hosts;
    std::uint64_t ranks = 0;
    bool is_enough = false;
  };

  std::uint32_t room_on(HostIndex host, const wire::JobSpec& spec, const Hardware::View& view,
                        When when) const;
  Room find_room(const wire::JobSpec& spec, std::uint64_t needed, bool wants_all,
                 const Hardware::View& view, When when) const;
  Room room_for_all(const wire::JobSpec& spec, const Hardware::View& view, When when) const;
  bool may_spawn_on(HostIndex host, const wire::JobSpec& spec) const;
  Allotment deal(const wire::JobSpec& spec, std::vector<wire::Program> programs, const Room& room,
                 const Hardware::View& view) const;
  HostIndex spawn_host(const wire::JobSpec& spec, const std::string& name, HostIndex caller) const;
  std::uint32_t slots_per_rank(HostIndex host, const wire::JobSpec& spec) const;
  std::vector<Capacity> least_busy(const wire::JobSpec& spec, std::uint32_t ranks,
                                   HostIndex caller) const;

  const wire::TreeSpec& tree_;
  const Members& members_;
  std::vector<Usage> used_;
  bool slot_per_gpu_ = false;
};

}  // namespace convene::core
