#include "client/cli/state/diagnosis.h"

#include <algorithm>

namespace convene {
namespace {

RankSet missing_from(const wire::WaitReport& wait, JobNumber job) {
  RankSet missing;
  for (const wire::Members& members : wait.members) {
    if (members.job == job) missing.add(members.ranks);
  }
  return wait.what == wire::Awaited::fence ? missing.minus(wait.ranks) : missing;
}

bool cannot_take_part(const RankView& rank) {
  return rank.condition == Condition::stopped || rank.condition == Condition::silent ||
         rank.condition == Condition::starting ||
         (rank.is_alive() && rank.report.contact == wire::Contact::none);
}

bool may_wait_unseen(const RankView& rank) {
  return rank.report.may_hide_waits && rank.report.contact == wire::Contact::joined &&
         (rank.condition == Condition::running || rank.condition == Condition::sleeping);
}

// libpmix shows a fence only once all of a host's ranks are in it, and MPI waits in shared memory
// or on its own network. So a rank inside such a library probably waits for those that cannot take
// part. Where other hosts do show their waits, that explains only the ranks beside an absent one.
std::optional<Blockage> presumed_blockage(const Snapshot& snapshot) {
  Blockage blockage{.presumed = true};
  for (const RankView& rank : snapshot.ranks) {
    if (cannot_take_part(rank)) blockage.missing.add(rank.report.rank);
  }
  const RankSet held_up_hosts = snapshot.hosts_of(blockage.missing);
  for (const RankView& rank : snapshot.ranks) {
    if (may_wait_unseen(rank) && (snapshot.waits.empty() || held_up_hosts.contains(rank.host))) {
      blockage.wait.ranks.add(rank.report.rank);
    }
  }
  if (blockage.missing.empty() || blockage.wait.ranks.empty()) return std::nullopt;
  return blockage;
}

// A depth-first search over the blockages, without recursion: a ring may have a million ranks.
class CycleSearch {
 public:
  CycleSearch(const std::vector<Blockage>& blockages, std::size_t job_size)
      : blockages_(blockages), waits_of_(job_size), marks_(blockages.size()) {
    for (std::size_t index = 0; index < blockages.size(); ++index) {
      for (const Rank rank : blockages[index].wait.ranks) waits_of_[rank].push_back(index);
    }
  }

  // No two of them share a wait.
  std::vector<Cycle> run() {
    std::vector<Cycle> cycles;
    for (std::size_t index = 0; index < blockages_.size(); ++index) {
      if (marks_[index] != Mark::unseen) continue;
      if (auto cycle = search_from(index)) cycles.push_back(std::move(*cycle));
      while (!path_.empty()) leave();
    }
    return cycles;
  }

 private:
  enum class Mark { unseen, on_path, done };
  struct Step {
    std::size_t blockage;
    RankSet::Iterator missing;  // the rank through which the path goes on
    std::size_t next_wait = 0;  // of that rank
  };

  void enter(std::size_t index) {
    marks_[index] = Mark::on_path;
    path_.push_back({index, blockages_[index].missing.begin()});
  }
  void leave() {
    marks_[path_.back().blockage] = Mark::done;
    path_.pop_back();
  }

  std::optional<Cycle> search_from(std::size_t start) {
    for (enter(start); !path_.empty();) {
      Step& step = path_.back();
      if (step.missing == blockages_[step.blockage].missing.end()) {
        leave();
      } else if (step.next_wait == waits_of_[*step.missing].size()) {
        ++step.missing;
        step.next_wait = 0;
      } else {
        const std::size_t next = waits_of_[*step.missing][step.next_wait++];
        if (marks_[next] == Mark::on_path) return cycle_back_to(next);
        if (marks_[next] == Mark::unseen) enter(next);
      }
    }
    return std::nullopt;
  }

  Cycle cycle_back_to(std::size_t blockage) const {
    Cycle cycle;
    auto step = std::find_if(path_.begin(), path_.end(),
                             [&](const Step& each) { return each.blockage == blockage; });
    for (; step != path_.end(); ++step) {
      cycle.ranks.push_back(*step->missing);
      if (blockages_[step->blockage].wait.what != wire::Awaited::fence) cycle.only_fences = false;
    }
    std::vector<Rank>& ranks = cycle.ranks;
    std::rotate(ranks.begin(), std::min_element(ranks.begin(), ranks.end()), ranks.end());
    return cycle;
  }

  const std::vector<Blockage>& blockages_;
  std::vector<std::vector<std::size_t>> waits_of_;  // by rank
  std::vector<Mark> marks_;
  std::vector<Step> path_;
};

}  // namespace

Diagnosis diagnose(const Snapshot& snapshot) {
  Diagnosis diagnosis;
  const std::optional<Blockage> presumed = presumed_blockage(snapshot);
  const RankSet everyone = RankSet::span(0, snapshot.ranks.size());
  for (const wire::WaitReport& wait : snapshot.waits) {
    RankSet missing = missing_from(wait, snapshot.job.number).intersection(everyone);
    // Those are probably in this very fence.
    if (presumed && wait.what == wire::Awaited::fence && missing.intersects(presumed->missing)) {
      missing = missing.minus(presumed->wait.ranks);
    }
    diagnosis.blockages.push_back({wait, std::move(missing)});
  }
  diagnosis.cycles = CycleSearch(diagnosis.blockages, snapshot.ranks.size()).run();
  if (presumed) diagnosis.blockages.push_back(*presumed);
  for (const Blockage& blockage : diagnosis.blockages) {
    diagnosis.waiting.add(blockage.wait.ranks);
    diagnosis.missing.add(blockage.missing);
  }
  std::stable_partition(
      diagnosis.blockages.begin(), diagnosis.blockages.end(),
      [&](const Blockage& blockage) { return !blockage.missing.minus(diagnosis.waiting).empty(); });
  return diagnosis;
}

}  // namespace convene
