#include "common/hang/mpi_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "common/base/listing.h"
#include "common/base/text.h"
#include "common/hang/wait_graph.h"

namespace convene::hang {
namespace {

using wire::MpiOperation;

constexpr std::size_t kMpiExamples = 3;
constexpr std::size_t kMpiWaitLines = 8;

std::string tag_words(std::int32_t tag) {
  return tag == MpiOperation::kAny ? "any tag" : fmt::format("tag {}", tag);
}

std::string collective_words(const std::string& function, std::int32_t root) {
  return printable(function) + (root < 0 ? "" : fmt::format(" with root {}", root));
}

// All but the largest group are the odd ones out. If none is the largest, all are.
RankSet odd_groups(const std::vector<RankSet>& groups) {
  const std::uint32_t most = std::ranges::max(groups, {}, &RankSet::size).size();
  const bool is_tie = std::ranges::count(groups, most, &RankSet::size) > 1;
  RankSet odd;
  for (const RankSet& group : groups) {
    if (is_tie || group.size() < most) odd.add(group);
  }
  return odd;
}

using CollectiveVersions = std::map<std::pair<std::string, std::int32_t>, RankSet>;

// By number and communicator, so that the earliest comes first.
auto collectives_called(const WaitGraph& graph) {
  std::map<std::pair<std::uint32_t, std::uint64_t>, CollectiveVersions> called;
  for (const Rank rank : graph.in_calls()) {
    for (const wire::MpiCall* call : graph.calls_of(rank)) {
      for (const auto* list : {&call->operations, &call->recent}) {
        for (const MpiOperation& made : *list) {
          if (made.kind != MpiKind::collective || made.communicator == 0) continue;
          called[{made.number, made.communicator}][{made.function, made.peer}].add(rank);
        }
      }
    }
  }
  return called;
}

std::optional<CallFinding> find_mismatched_collective(const WaitGraph& graph) {
  std::set<std::uint64_t> waited_on;
  for (const WaitGraph::Wait& wait : graph.waits()) {
    if (wait.is_collective()) waited_on.insert(wait.operation->communicator);
  }
  for (const auto& [place, versions] : collectives_called(graph)) {
    if (versions.size() < 2 || !waited_on.contains(place.second)) continue;
    std::vector<RankSet> groups;
    std::vector<std::string> parts;
    for (const auto& [version, ranks] : versions) {
      groups.push_back(ranks);
      if (parts.size() > kMpiExamples) continue;
      parts.push_back(fmt::format("{} called {}", ranks.describe(),
                                  collective_words(version.first, version.second)));
    }
    if (parts.size() < groups.size()) parts.emplace_back("and so on");
    return CallFinding{odd_groups(groups),
                       true,
                       {fmt::format("The ranks disagree on collective {} on {}: {}.", place.first,
                                    graph.name_of(place.second), join(parts, "; "))}};
  }
  return std::nullopt;
}

// The latest messages to each rank that none of its receives would take.
auto stray_messages(const WaitGraph& graph) {
  const auto is_taken = [&](Rank sender, const MpiOperation& send) {
    const auto receiver = static_cast<Rank>(send.peer);
    const auto takes = [&](const auto& each) { return is_match(sender, send, receiver, each); };
    return std::ranges::any_of(graph.calls_of(receiver), [&](const wire::MpiCall* call) {
      return std::ranges::any_of(call->operations, takes) ||
             std::ranges::any_of(call->recent, takes);
    });
  };
  std::map<Rank, std::map<Rank, const MpiOperation*>> strays;
  for (const Rank sender : graph.in_calls()) {
    for (const wire::MpiCall* call : graph.calls_of(sender)) {
      for (const auto* list : {&call->operations, &call->recent}) {
        for (const MpiOperation& send : *list) {
          if (send.kind != MpiKind::send || send.peer < 0 || is_taken(sender, send)) continue;
          strays[static_cast<Rank>(send.peer)].emplace(sender, &send);
        }
      }
    }
  }
  return strays;
}

std::string near_miss_line(const WaitGraph& graph, Rank sender, const MpiOperation& send,
                           Rank receiver, const MpiOperation& receive) {
  if (send.communicator == receive.communicator) {
    return fmt::format("The tags differ: rank {} waits for {}, but rank {} sent it {}.", receiver,
                       tag_words(receive.tag), sender, tag_words(send.tag));
  }
  return fmt::format("The communicators differ: rank {} waits on {}, but rank {} sent to it on {}.",
                     receiver, graph.name_of(receive.communicator), sender,
                     graph.name_of(send.communicator));
}

// A message that would match but for its tag or its communicator. Either side may be the wrong one,
// so the suspects are the ranks that take part in most such pairs.
std::optional<CallFinding> find_near_misses(const WaitGraph& graph) {
  auto strays = stray_messages(graph);
  CallFinding finding;
  std::map<Rank, std::uint32_t> pairs;
  for (const auto& [call, receive] : graph.pending()) {
    if (receive->kind != MpiKind::receive || !graph.stuck().contains(call->rank)) continue;
    const auto& sent = strays[call->rank];
    const auto stray = receive->peer == MpiOperation::kAny
                           ? sent.begin()
                           : sent.find(static_cast<Rank>(receive->peer));
    if (stray == sent.end()) continue;
    const auto& [sender, send] = *stray;
    if (send->communicator != receive->communicator && send->tag != receive->tag &&
        receive->tag != MpiOperation::kAny) {
      continue;
    }
    ++pairs[sender];
    ++pairs[call->rank];
    if (finding.lines.size() < kMpiExamples) {
      finding.lines.push_back(near_miss_line(graph, sender, *send, call->rank, *receive));
    }
  }
  if (pairs.empty()) return std::nullopt;
  std::uint32_t most = 0;
  for (const auto& [rank, count] : pairs) most = std::max(most, count);
  for (const auto& [rank, count] : pairs) {
    if (count == most) finding.ranks.add(rank);
  }
  return finding;
}

// One step of a cycle: a rank in a send or receive, or all the ranks in one collective.
struct CycleStep {
  RankSet ranks;
  const WaitGraph::Wait* wait;
};
using WaitCycle = std::vector<CycleStep>;

// Follows one wait of each stuck rank, so it finds some of the cycles, in linear time.
std::vector<WaitCycle> wait_cycles(const WaitGraph& graph) {
  std::map<Rank, std::pair<const WaitGraph::Wait*, Rank>> next;
  for (const WaitGraph::Wait& wait : graph.waits()) {
    if (!wait.is_collective() && wait.operation->peer == MpiOperation::kAny) continue;
    const RankSet awaited = wait.awaited.intersection(graph.stuck());
    if (awaited.empty()) continue;
    for (const Rank rank : wait.waiters) next.emplace(rank, std::pair(&wait, awaited.front()));
  }
  std::vector<WaitCycle> cycles;
  std::map<Rank, Rank> reached_from;
  for (const Rank start : graph.stuck()) {
    if (reached_from.contains(start)) continue;
    Rank rank = start;
    while (next.contains(rank) && reached_from.emplace(rank, start).second) {
      rank = next[rank].second;
    }
    if (!next.contains(rank) || reached_from[rank] != start) continue;
    WaitCycle& cycle = cycles.emplace_back();
    const Rank first = rank;
    do {
      const WaitGraph::Wait* wait = next[rank].first;
      cycle.push_back({wait->is_collective() ? wait->waiters : RankSet::only(rank), wait});
      rank = next[rank].second;
    } while (rank != first);
  }
  return cycles;
}

// Those who stay away from a collective for a message, or else those in the smaller collectives.
RankSet suspects_in(const WaitCycle& cycle) {
  RankSet messaging;
  std::vector<RankSet> groups;
  for (const CycleStep& step : cycle) {
    if (step.wait->is_collective()) {
      groups.push_back(step.ranks);
    } else {
      messaging.add(step.ranks);
    }
  }
  return messaging.empty() ? odd_groups(groups) : messaging;
}

std::string cycle_line(const WaitGraph& graph, const WaitCycle& cycle) {
  constexpr std::size_t kSteps = 6;
  std::vector<std::string> steps;
  for (const CycleStep& step : cycle) {
    if (steps.size() == kSteps && cycle.size() > kSteps + 1) {
      steps.push_back(fmt::format("{} more", cycle.size() - kSteps));
      break;
    }
    steps.push_back(step.ranks.describe());
    if (!step.wait->is_collective()) continue;
    const MpiOperation& collective = *step.wait->operation;
    steps.back() += fmt::format(" ({} on {})", printable(collective.function),
                                graph.name_of(collective.communicator));
  }
  return fmt::format("These wait for each other in a cycle: {} -> {}.", join(steps, " -> "),
                     cycle.front().ranks.describe());
}

std::optional<CallFinding> find_cycles(const WaitGraph& graph) {
  const std::vector<WaitCycle> cycles = wait_cycles(graph);
  if (cycles.empty()) return std::nullopt;
  CallFinding finding{.lines = {cycle_line(graph, cycles.front())}};
  for (const WaitCycle& cycle : cycles) finding.ranks.add(suspects_in(cycle));
  if (cycles.size() > 1)
    finding.lines.push_back(fmt::format("There are {} cycles.", cycles.size()));
  return finding;
}

// Either some ranks left too early or the others wait once too often. The fewer are the suspects.
std::optional<CallFinding> find_waits_for_finalized(const WaitGraph& graph) {
  RankSet waiters, gone;
  for (const WaitGraph::Wait& wait : graph.waits()) {
    const RankSet awaited = wait.awaited.intersection(graph.finalizing());
    const RankSet stuck = wait.waiters.intersection(graph.stuck());
    if (awaited.empty() || stuck.empty()) continue;
    waiters.add(stuck);
    gone.add(awaited);
  }
  if (waiters.empty()) return std::nullopt;
  return CallFinding{.ranks = gone.size() < waiters.size() ? gone : waiters,
                     .lines = {fmt::format("{} for {}, which {} gone on to MPI_Finalize.",
                                           ranks_that(waiters, "waits", "wait", "Rank"),
                                           gone.describe(), gone.size() == 1 ? "has" : "have")}};
}

CallFinding find_absent_ranks(const WaitGraph& graph, std::uint32_t job_size) {
  RankSet absent;
  for (const WaitGraph::Wait& wait : graph.waits()) absent.add(wait.awaited);
  if (graph.waits().empty() && !graph.finalizing().empty()) absent = RankSet::span(0, job_size);
  absent = absent.minus(graph.in_calls());
  if (absent.empty()) return {};
  return {.ranks = absent,
          .lines = {fmt::format("Others wait for {}, which {} not blocked in MPI.",
                                absent.describe(), absent.size() == 1 ? "is" : "are")}};
}

// A loop around a poll may have other things to test, or a time limit.
bool may_go_on(const wire::MpiCall& call) {
  return call.has_free_thread || call.function.starts_with("MPI_Test") ||
         call.function == "MPI_Iprobe" || call.function == "MPI_Improbe";
}

CallFinding find_cause(const WaitGraph& graph, std::uint32_t job_size) {
  if (auto finding = find_mismatched_collective(graph)) return *finding;
  if (graph.stuck().empty()) return find_absent_ranks(graph, job_size);
  std::optional<CallFinding> finding = find_near_misses(graph);
  if (!finding) finding = find_cycles(graph);
  if (!finding) finding = find_waits_for_finalized(graph);
  if (!finding) finding = {graph.stuck(), false, {"No rank is left that could send a message."}};
  finding->is_deadlock = std::ranges::none_of(graph.pending(), [&](const auto& pending) {
    return may_go_on(*pending.call) && graph.stuck().contains(pending.call->rank);
  });
  return *finding;
}

// Operations that differ only in their ranks and peers.
struct AlikeWaits {
  WaitGraph::Pending first;
  RankSet ranks, peers;
  std::vector<std::string> pairs;
};

std::string message_words(const WaitGraph& graph, const AlikeWaits& alike) {
  const MpiOperation& operation = *alike.first.operation;
  std::string peers = alike.peers.describe();
  if (operation.peer < 0) {
    peers = operation.peer == MpiOperation::kAny ? "any rank" : "an unknown rank";
  }
  std::string words = fmt::format(
      " {} {} with {} on {}", operation.kind == MpiKind::send ? "to send to" : "to receive from",
      peers, tag_words(operation.tag), graph.name_of(operation.communicator));
  if (alike.ranks.size() > 1 && alike.peers.size() > 1) {
    words += fmt::format(" ({})", join(alike.pairs, ", "));
  }
  return words;
}

std::string collective_wait_words(const WaitGraph& graph, const WaitGraph::Pending& pending) {
  const MpiOperation& operation = *pending.operation;
  const bool is_direct = operation.function == pending.call->function;
  std::string words =
      collective_words(is_direct ? "" : " for " + operation.function, operation.peer);
  if (operation.communicator == 0) return words;
  words +=
      fmt::format(", collective {} on {}", operation.number, graph.name_of(operation.communicator));
  for (const WaitGraph::Wait& wait : graph.waits()) {
    if (wait.is_collective() && wait.operation->communicator == operation.communicator &&
        wait.operation->number == operation.number && !wait.awaited.empty()) {
      words += ". " + ranks_that(wait.awaited, "is missing", "are missing", "Rank");
    }
  }
  return words;
}

std::string wait_line(const WaitGraph& graph, const AlikeWaits& alike) {
  const MpiKind kind = alike.first.operation->kind;
  std::string details;
  if (kind == MpiKind::collective) details = collective_wait_words(graph, alike.first);
  if (kind == MpiKind::send || kind == MpiKind::receive) details = message_words(graph, alike);
  const wire::MpiCall& call = *alike.first.call;
  return fmt::format("{} in {}{}{}.", ranks_that(alike.ranks, "waits", "wait", "Rank"),
                     printable(call.function), details,
                     call.operations.size() > 1 ? ", unless that part is done" : "");
}

std::vector<AlikeWaits> fold_waits(const WaitGraph& graph) {
  using Key = std::tuple<std::string_view, MpiKind, std::uint64_t, std::int32_t, std::uint32_t,
                         std::int32_t>;
  std::map<Key, std::size_t> places;
  std::vector<AlikeWaits> folded;
  for (const WaitGraph::Pending& pending : graph.pending()) {
    const MpiOperation& each = *pending.operation;
    const Key key(pending.call->function, each.kind, each.communicator, each.tag, each.number,
                  each.kind == MpiKind::collective ? each.peer : std::min(each.peer, 0));
    const auto [place, is_new] = places.emplace(key, folded.size());
    if (is_new) folded.push_back({pending});
    AlikeWaits& alike = folded[place->second];
    alike.ranks.add(pending.call->rank);
    if (each.peer < 0) continue;
    alike.peers.add(static_cast<Rank>(each.peer));
    if (alike.pairs.size() == kMpiExamples + 1) alike.pairs.emplace_back("and so on");
    if (alike.pairs.size() > kMpiExamples) continue;
    alike.pairs.push_back(fmt::format("{} {} {}", pending.call->rank,
                                      each.kind == MpiKind::send ? "to" : "from", each.peer));
  }
  return folded;
}

}  // namespace

CallFinding explain_calls(const std::vector<wire::MpiCall>& calls, std::uint32_t job_size) {
  const WaitGraph graph(calls, job_size);
  CallFinding finding = find_cause(graph, job_size);
  std::vector<AlikeWaits> folded = fold_waits(graph);
  std::stable_partition(folded.begin(), folded.end(),
                        [&](const auto& alike) { return alike.ranks.intersects(finding.ranks); });
  RankSet unlisted;
  for (std::size_t index = 0; index < folded.size(); ++index) {
    if (index < kMpiWaitLines) {
      finding.lines.push_back(wait_line(graph, folded[index]));
    } else {
      unlisted.add(folded[index].ranks);
    }
  }
  if (!unlisted.empty()) {
    finding.lines.push_back(ranks_that(unlisted, "has", "have", "Rank") + " other waits.");
  }
  return finding;
}

}  // namespace convene::hang
