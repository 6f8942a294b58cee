#include "common/hang/wait_graph.h"

#include <algorithm>

#include "common/base/text.h"

namespace convene::hang {

bool is_match(Rank sender, const wire::MpiOperation& send, Rank receiver,
              const wire::MpiOperation& receive) {
  constexpr std::int32_t kAny = wire::MpiOperation::kAny;
  return send.kind == MpiKind::send && receive.kind == MpiKind::receive &&
         send.communicator == receive.communicator && static_cast<Rank>(send.peer) == receiver &&
         (receive.peer == kAny || static_cast<Rank>(receive.peer) == sender) &&
         (receive.tag == kAny || receive.tag == send.tag);
}

WaitGraph::WaitGraph(const std::vector<wire::MpiCall>& calls, std::uint32_t job_size)
    : job_size_(job_size) {
  for (const wire::MpiCall& call : calls) {
    if (call.rank >= job_size) continue;
    calls_[call.rank].push_back(&call);
    in_calls_.add(call.rank);
    for (const auto& each : call.communicators) communicators_.emplace(each.id, &each);
  }
  std::map<Key, std::size_t> places;
  for (const auto& [rank, own] : calls_) {
    for (const wire::MpiCall* call : own) add_waits(*call, places);
  }
  find_stuck();
}

const std::vector<const wire::MpiCall*>& WaitGraph::calls_of(Rank rank) const {
  static const std::vector<const wire::MpiCall*> kNone;
  const auto found = calls_.find(rank);
  return found == calls_.end() ? kNone : found->second;
}

std::string WaitGraph::name_of(std::uint64_t communicator) const {
  const auto found = communicators_.find(communicator);
  return found == communicators_.end() ? "an unknown communicator" : printable(found->second->name);
}

bool WaitGraph::has_partner(Rank rank, const wire::MpiOperation& operation) const {
  const auto peer = static_cast<Rank>(operation.peer);
  return std::ranges::any_of(calls_of(peer), [&](const wire::MpiCall* call) {
    return std::ranges::any_of(call->operations, [&](const wire::MpiOperation& other) {
      return is_match(rank, operation, peer, other) || is_match(peer, other, rank, operation);
    });
  });
}

bool WaitGraph::has_entered(Rank rank, const wire::MpiOperation& collective) const {
  const auto is_as_far = [&](const wire::MpiOperation& other) {
    return other.kind == MpiKind::collective && other.communicator == collective.communicator &&
           other.number >= collective.number;
  };
  return std::ranges::any_of(calls_of(rank), [&](const wire::MpiCall* call) {
    return std::ranges::any_of(call->operations, is_as_far) ||
           std::ranges::any_of(call->recent, is_as_far);
  });
}

RankSet WaitGraph::members_of(std::uint64_t communicator) const {
  RankSet members;
  const auto found = communicators_.find(communicator);
  if (found == communicators_.end()) return members;
  for (const wire::RankRun& run : found->second->members) {
    for (std::int64_t index = 0; index < std::min(run.count, job_size_); ++index) {
      const std::int64_t rank = run.first + index * run.stride;
      if (rank >= 0 && rank < job_size_) members.add(static_cast<Rank>(rank));
    }
  }
  return members;
}

RankSet WaitGraph::awaited_by(const wire::MpiOperation& operation) const {
  RankSet awaited;
  if (operation.kind == MpiKind::collective) {
    for (const Rank member : members_of(operation.communicator)) {
      if (!has_entered(member, operation)) awaited.add(member);
    }
  } else if (operation.peer == wire::MpiOperation::kAny) {
    awaited = members_of(operation.communicator);
  } else if (static_cast<Rank>(operation.peer) < job_size_) {
    awaited.add(static_cast<Rank>(operation.peer));
  }
  return awaited;
}

void WaitGraph::add_waits(const wire::MpiCall& call, std::map<Key, std::size_t>& places) {
  const std::size_t before = pending_.size();
  for (const wire::MpiOperation& operation : call.operations) {
    if (has_partner(call.rank, operation)) continue;
    pending_.push_back({&call, &operation});
    if (operation.kind == MpiKind::finalize) {
      finalizing_.add(call.rank);
      continue;
    }
    const bool is_collective = operation.kind == MpiKind::collective;
    const Key key(operation.kind, operation.communicator,
                  is_collective ? std::int64_t{operation.number} : operation.peer);
    const auto [place, is_new] = places.emplace(key, waits_.size());
    if (is_new) waits_.push_back({&operation, {}, awaited_by(operation)});
    waits_[place->second].waiters.add(call.rank);
  }
  if (pending_.size() == before) moving_.add(call.rank);
}

void WaitGraph::find_stuck() {
  stuck_ = in_calls_.minus(finalizing_).minus(moving_);
  std::map<Rank, std::vector<std::size_t>> waits_for;
  std::vector<std::size_t> ending;
  const RankSet held = [&] {
    RankSet both = stuck_;
    both.add(finalizing_);
    return both;
  }();
  for (std::size_t index = 0; index < waits_.size(); ++index) {
    const RankSet& awaited = waits_[index].awaited;
    if (awaited.empty() || !awaited.minus(held).empty()) {
      ending.push_back(index);
    } else {
      for (const Rank rank : awaited) waits_for[rank].push_back(index);
    }
  }
  std::vector<bool> has_ended(waits_.size());
  while (!ending.empty()) {
    const std::size_t index = ending.back();
    ending.pop_back();
    if (has_ended[index]) continue;
    has_ended[index] = true;
    for (const Rank rank : waits_[index].waiters.intersection(stuck_)) {
      stuck_.remove(rank);
      ending.insert(ending.end(), waits_for[rank].begin(), waits_for[rank].end());
    }
  }
}

}  // namespace convene::hang
