#include "client/cli/state/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "client/cli/state/stacks.h"
#include "common/base/listing.h"
#include "common/base/text.h"
#include "common/hang/mpi_calls.h"

namespace convene {
namespace {

using wire::Behaviour;

// By how many percent a straggler's time outside communication exceeds the median. Among many
// ranks, some are far from it by the mere chance of the samples.
std::uint32_t lead_of_straggler(std::uint32_t ranks) {
  return std::min<std::uint32_t>(40 + 5 * std::bit_width(ranks / 32), 80);
}

RankSet both(RankSet one, const RankSet& other) {
  one.add(other);
  return one;
}

std::string_view call_of(const wire::StackGroup& stack) {
  return stack.frames.empty() ? "" : std::string_view(stack.frames[0].function);
}

// Among as many ranks, those that wait for one message are a likelier cause than those in a
// collective, and those that have reached the end are the least likely.
int innocence_of(const wire::StackGroup& stack) {
  const std::string_view call = call_of(stack);
  if (lower_case(call).ends_with("finalize")) return 2;
  for (const char* start : {"mpi_recv", "mpi_send", "mpi_ssend", "mpi_probe", "mpi_wait",
                            "mpi_test", "recv", "send", "convene_get"}) {
    if (lower_case(call).starts_with(start)) return 0;
  }
  return 1;
}

class Judge {
 public:
  Judge(const Snapshot& snapshot, const Diagnosis& diagnosis, const wire::StacksReport& report,
        Millis stalled_for)
      : snapshot_(snapshot),
        diagnosis_(diagnosis),
        report_(report),
        has_stalled_(stalled_for > 0),
        waiting_(both(are(Behaviour::held), are(Behaviour::polling))),
        finding_(hang::explain_calls(report.calls, snapshot.job.size)) {}

  Verdict verdict() const {
    Verdict verdict = weigh();
    verdict.calls = verdict.kind != progressing ? finding_.lines : std::vector<std::string>();
    return verdict;
  }

 private:
  static constexpr auto stuck = Verdict::Kind::stuck;
  static constexpr auto straggler = Verdict::Kind::straggler;
  static constexpr auto progressing = Verdict::Kind::progressing;
  static constexpr auto unknown = Verdict::Kind::unknown;

  RankSet are(Behaviour behaviour) const { return report_.ranks_that_are(behaviour); }

  Verdict weigh() const {
    if (snapshot_.job.placement.empty()) return {unknown, {}, "the job has not started"};
    if (finding_.is_deadlock) return {stuck, finding_.ranks, "the ranks wait for each other"};
    for (const Cycle& cycle : diagnosis_.cycles) {
      RankSet ranks;
      for (const Rank rank : cycle.ranks) ranks.add(rank);
      if (ranks.minus(waiting_).empty()) return {stuck, ranks, "the ranks wait for each other"};
    }
    if (const RankSet ranks = unseen(); !ranks.empty())
      return {unknown, ranks,
              ranks_that(ranks, "has", "have") + " not started, or cannot be reached"};
    if (report_.behaviours.empty()) return {unknown, {}, "no rank is running"};
    const Verdict::Kind if_awaited = waiting_.empty() ? unknown : straggler;
    if (const RankSet ranks = are(Behaviour::stopped); !ranks.empty())
      return {if_awaited, ranks,
              ranks_that(ranks, "is", "are") + " stopped, by a signal or a debugger"};
    if (!are(Behaviour::working).empty()) return weigh_working_job();
    if (const RankSet ranks = are(Behaviour::needs_input); !ranks.empty())
      return {if_awaited, ranks,
              ranks_that(ranks, "waits", "wait") + " for input, or for output to be read"};
    if (const RankSet ranks = are(Behaviour::needs_disk); !ranks.empty())
      return {if_awaited, ranks,
              ranks_that(ranks, "waits", "wait") + " for a disk or a file server"};
    if (const RankSet ranks = are(Behaviour::unknown); !ranks.empty())
      return {unknown, {}, ranks.describe() + " could not be sampled"};
    if (waiting_.empty()) return weigh_sleeping_job();
    const RankSet outside = both(are(Behaviour::hung), are(Behaviour::asleep));
    return outside.empty() ? weigh_waiting_job() : weigh_awaited_sleepers(outside);
  }

  RankSet unseen() const {
    RankSet ranks;
    for (Rank rank = 0; rank < snapshot_.ranks.size(); ++rank) {
      const RankView& view = snapshot_.ranks[rank];
      if (view.has_ended() || view.condition == Condition::lost) continue;
      if (!report_.hosts.contains(view.host) || view.condition == Condition::starting)
        ranks.add(rank);
    }
    return ranks;
  }

  Verdict weigh_working_job() const {
    std::map<std::uint32_t, RankSet> by_share;
    std::uint32_t count = 0;
    for (const wire::BehaviourGroup& group : report_.behaviours) {
      if (group.behaviour == Behaviour::unknown) continue;
      by_share[group.percent_outside].add(group.ranks);
      count += group.ranks.size();
    }
    auto median = by_share.begin();
    for (std::uint32_t seen = median->second.size(); 2 * seen < count;
         seen += median->second.size())
      ++median;
    const std::uint32_t threshold = median->first + lead_of_straggler(count);
    RankSet slow;
    for (const auto& [share, ranks] : by_share) {
      if (share >= threshold) slow.add(ranks);
    }
    if (slow.empty()) return describe_progress(median->first);
    const std::uint32_t least = by_share.lower_bound(threshold)->first;
    return {straggler, slow,
            fmt::format("{} {}% of the time outside communication, against {}% for the median rank",
                        ranks_that(slow, "spends", "spend"), least, median->first)};
  }

  // A rank that does nothing meanwhile may be a master that waits for its workers, or may not.
  Verdict describe_progress(std::uint32_t percent_outside) const {
    std::string reason = percent_outside < 100
                             ? fmt::format("the ranks spend about {}% of their time communicating",
                                           100 - percent_outside)
                             : "the ranks compute, or read and write";
    const RankSet idle = both(are(Behaviour::held), are(Behaviour::hung));
    if (!idle.empty()) reason += ", but " + ranks_that(idle, "has", "have") + " stayed in one call";
    return {progressing, are(Behaviour::hung), reason};
  }

  Verdict weigh_sleeping_job() const {
    RankSet locked;
    for (const wire::StackGroup& stack : report_.stacks) {
      if (wire::is_lock_call(call_of(stack)))
        locked.add(stack.ranks.intersection(are(Behaviour::hung)));
    }
    if (!locked.empty())
      return {stuck, locked, ranks_that(locked, "waits", "wait") + " for a lock"};
    return {has_stalled_ ? stuck : unknown, has_stalled_ ? odd_ones_out() : RankSet(),
            "the ranks sleep, and none waits for another"};
  }

  Verdict weigh_awaited_sleepers(const RankSet& outside) const {
    const RankSet hung = are(Behaviour::hung);
    RankSet ranks = outside.intersection(both(diagnosis_.missing, finding_.ranks));
    if (ranks.empty()) ranks = hung.empty() ? outside : hung;
    const bool is_for_good = has_stalled_ || ranks.minus(hung).empty();
    return {is_for_good ? stuck : straggler, ranks,
            fmt::format("{} while {}", ranks_that(ranks, "sleeps", "sleep"),
                        ranks_that(waiting_, "waits", "wait"))};
  }

  Verdict weigh_waiting_job() const {
    if (const RankSet ranks = failed_on_their_way_out(); !ranks.empty())
      return {stuck, ranks,
              ranks_that(ranks, "has", "have") + " raised an exception, and gone to MPI_Finalize"};
    const RankSet ranks = finding_.ranks.empty() ? odd_ones_out() : finding_.ranks;
    const auto is_starting = [](const wire::StackGroup& stack) {
      return !stack.is_telling || call_of(stack).find("_Init") != std::string_view::npos;
    };
    const auto is_relative = [&](const wire::JobSummary& job) {
      return job.main == snapshot_.job.main && job.number != snapshot_.job.number;
    };
    const char* doubt =
        !are(Behaviour::polling).empty() ? "some poll, and what they poll for may yet come"
        : std::ranges::all_of(report_.stacks, is_starting)      ? "they may only be slow to start"
        : std::ranges::any_of(snapshot_.tree.jobs, is_relative) ? "perhaps for a spawned job"
                                                                : nullptr;
    if (doubt != nullptr && !has_stalled_)
      return {unknown, ranks, fmt::format("every rank waits, but {}", doubt)};
    return {stuck, ranks, "every rank waits, and none sends or receives anything"};
  }

  // mpi4py finalizes as the interpreter exits, and so waits for ranks that wait for this one.
  RankSet failed_on_their_way_out() const {
    RankSet ranks;
    for (const wire::RaisedException& raised : report_.exceptions) {
      const wire::StackGroup* stack = stack_of(raised.rank, report_);
      if (stack != nullptr && call_of(*stack) == "MPI_Finalize") ranks.add(raised.rank);
    }
    return ranks;
  }

  // Most ranks are where they should be, and wait there for the few that are not.
  RankSet odd_ones_out() const {
    std::map<std::pair<std::uint32_t, int>, RankSet> by_suspicion;
    std::size_t groups = 0;
    for (const wire::StackGroup& stack : report_.stacks) {
      if (!stack.is_telling) continue;
      by_suspicion[{stack.ranks.size(), innocence_of(stack)}].add(stack.ranks);
      ++groups;
    }
    if (groups <= 1 && !snapshot_.job.exited.empty()) return snapshot_.job.exited;
    return by_suspicion.empty() ? RankSet() : by_suspicion.begin()->second;
  }

  const Snapshot& snapshot_;
  const Diagnosis& diagnosis_;
  const wire::StacksReport& report_;
  const bool has_stalled_;
  const RankSet waiting_;
  const hang::CallFinding finding_;
};

}  // namespace

std::string_view name_of(Verdict::Kind kind) {
  constexpr std::string_view kNames[] = {"stuck", "straggler", "progressing", "unknown"};
  return kNames[static_cast<int>(kind)];
}

Verdict judge(const Snapshot& snapshot, const Diagnosis& diagnosis,
              const wire::StacksReport& report, Millis stalled_for) {
  return Judge(snapshot, diagnosis, report, stalled_for).verdict();
}

}  // namespace convene
