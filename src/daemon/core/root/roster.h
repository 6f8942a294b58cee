// Which hosts run the next attempt of a job that came with its placement. Each host of that
// placement is a seat, with its ranks. A host that drops out leaves its seat to a spare, so that no
// other rank moves. If the job shrinks instead, its last hosts take the empty seats.
#pragma once

#include "daemon/core/root/members.h"

namespace convene::core {

class Roster {
 public:
  struct Lineup {
    Placement placement;
    std::vector<std::uint32_t> counts;  // of each program's ranks
  };

  // With `has_spares`, every other host that has slots is one.
  Roster(const Members& members, const wire::JobSpec& spec, bool has_spares);

  // After a failed attempt. `culprit` names the host that failed first.
  void on_failure(const HostSet& lost, std::string_view culprit);
  // Nothing while too few hosts are there.
  std::optional<Lineup> take_lineup();
  // The hosts that have no seat. They may be lost.
  HostSet bench() const;
  // False if too many of its hosts have never started at all, as when a name is misspelt.
  bool has_hope() const;

 private:
  using Seats = std::vector<std::optional<HostIndex>>;

  bool is_on_its_way(HostIndex host) const;
  void vacate(std::size_t seat);
  bool has_fresh_spare() const;
  void fill(Seats& seats) const;
  void close_gaps(Seats& seats) const;
  std::optional<Lineup> line_up(const Seats& seats) const;

  const Members& members_;
  Placement layout_;                       // with seats in the place of hosts
  std::vector<std::uint32_t> seat_sizes_;  // in ranks
  std::vector<std::uint32_t> program_sizes_;
  std::size_t fewest_hosts_;
  Seats seats_;
  std::vector<HostIndex> bench_;  // the best choice first
  HostSet set_aside_;
  std::string last_culprit_;
};

// Renumbers the ranks of `next` so that each host of `before` keeps its place, if it can.
Placement keep_rank_numbers(const Placement& before, const Placement& next);

}  // namespace convene::core
