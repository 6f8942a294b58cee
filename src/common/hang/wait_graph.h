// Which ranks wait for which, from their MPI calls.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "common/base/index_set.h"
#include "common/wire/mpi_calls.h"

namespace convene::hang {

using MpiKind = wire::MpiOperation::Kind;

// Whether `receiver` would take with `receive` what `sender` sends with `send`.
bool is_match(Rank sender, const wire::MpiOperation& send, Rank receiver,
              const wire::MpiOperation& receive);

class WaitGraph {
 public:
  // The ranks in one collective share a wait, as do those that wait for the same peer, or for any.
  // This keeps the graph about as large as the job.
  struct Wait {
    const wire::MpiOperation* operation;  // of the first waiter
    RankSet waiters;
    RankSet awaited;  // empty if nobody is missing, or if it is not known who is
    bool is_collective() const { return operation->kind == MpiKind::collective; }
  };
  struct Pending {
    const wire::MpiCall* call;
    const wire::MpiOperation* operation;
  };

  // `calls` must outlive the graph.
  WaitGraph(const std::vector<wire::MpiCall>& calls, std::uint32_t job_size);

  // The operations that have no partner in the peer's call.
  const std::vector<Pending>& pending() const { return pending_; }
  const std::vector<Wait>& waits() const { return waits_; }
  const std::vector<const wire::MpiCall*>& calls_of(Rank rank) const;
  const RankSet& in_calls() const { return in_calls_; }
  const RankSet& finalizing() const { return finalizing_; }
  // The ranks that nobody can release. Any one of a call's operations is taken to be enough, since
  // the others may be complete.
  const RankSet& stuck() const { return stuck_; }
  std::string name_of(std::uint64_t communicator) const;

 private:
  using Key = std::tuple<MpiKind, std::uint64_t, std::int64_t>;

  bool has_partner(Rank rank, const wire::MpiOperation& operation) const;
  bool has_entered(Rank rank, const wire::MpiOperation& collective) const;
  RankSet members_of(std::uint64_t communicator) const;
  RankSet awaited_by(const wire::MpiOperation& operation) const;
  void add_waits(const wire::MpiCall& call, std::map<Key, std::size_t>& places);
  void find_stuck();

  std::uint32_t job_size_;
  std::map<Rank, std::vector<const wire::MpiCall*>> calls_;
  std::map<std::uint64_t, const wire::MpiCommunicator*> communicators_;
  std::vector<Pending> pending_;
  std::vector<Wait> waits_;
  RankSet in_calls_, finalizing_, moving_, stuck_;
};

}  // namespace convene::hang
