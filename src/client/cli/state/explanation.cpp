#include "client/cli/state/explanation.h"

#include <algorithm>
#include <map>

#include "client/cli/jobs/job_view.h"
#include "client/cli/tree/inquiry.h"
#include "common/base/text.h"

namespace convene {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t kBlockagesShown = 6;
constexpr std::size_t kRanksShown = 6;  // for each blockage; more are folded by state
constexpr std::size_t kCyclesShown = 3;
constexpr std::size_t kKeyColumns = 40;

std::string_view verb(const RankSet& subject, std::string_view one, std::string_view several) {
  return subject.size() == 1 ? one : several;
}

// What follows "is" or "are". A rank is late to connect only in a job whose ranks do connect.
std::string state_in_words(const RankView& rank, bool others_connect) {
  if (rank.has_ended()) return fmt::format("gone, with status {}", rank.report.status);
  switch (rank.condition) {
    case Condition::starting:
      return "not started yet";
    case Condition::silent:
      return "on a silent host";
    case Condition::lost:
      return "gone, with a lost host";
    case Condition::waiting:
      return "waiting too";
    default:
      break;
  }
  std::string words(name_of(rank.condition));
  if (rank.condition == Condition::blocked) words += " in the kernel";
  if (rank.condition == Condition::running && rank.sampled_at == 0) words = "alive";
  if (rank.report.contact == wire::Contact::none && others_connect) words += ", not yet connected";
  if (rank.report.contact == wire::Contact::finalized) words += ", finalized";
  return words;
}

void describe_ranks(const Snapshot& snapshot, const RankSet& ranks, bool folds, Lines& lines) {
  const bool others_connect = std::ranges::any_of(snapshot.ranks, [](const RankView& rank) {
    return rank.report.contact != wire::Contact::none;
  });
  std::map<std::pair<Rank, std::string>, RankSet> groups;
  for (const Rank rank : ranks) {
    groups[{folds ? 0 : rank, state_in_words(snapshot.ranks[rank], others_connect)}].add(rank);
  }
  for (const auto& [identity, group] : groups) {
    const auto pid = snapshot.ranks[group.front()].pid();
    lines.push_back(fmt::format("  {} on {}{} {} {}", group.describe(),
                                host_names(snapshot.tree, snapshot.hosts_of(group)),
                                pid && group.size() == 1 ? fmt::format(" (pid {})", *pid) : "",
                                verb(group, "is", "are"), identity.second));
  }
}

std::string members_in_words(const Snapshot& snapshot, const wire::WaitReport& wait) {
  Lines parts;
  for (const auto& [job, ranks] : wait.members) {
    if (job != snapshot.job.number) {
      parts.push_back(ranks.describe() + " of job " + wire::job_id(snapshot.tree.id, job));
    } else if (wait.what == wire::Awaited::fence && ranks.size() == snapshot.ranks.size()) {
      parts.emplace_back("the whole job");
    } else {
      parts.push_back(ranks.describe());
    }
  }
  return parts.empty() ? "the job" : join(parts, " and ");
}

std::string blockage_in_words(const Snapshot& snapshot, const Blockage& blockage) {
  const wire::WaitReport& wait = blockage.wait;
  if (blockage.presumed) {
    return fmt::format("{} probably {} inside MPI or PMIx for {}", wait.ranks.describe(),
                       verb(wait.ranks, "waits", "wait"), blockage.missing.describe());
  }
  const std::string start =
      fmt::format("{} {} waited {}", wait.ranks.describe(), verb(wait.ranks, "has", "have"),
                  format_duration(wait.waited));
  const std::string key = cut_to(printable(wait.key), kKeyColumns);
  switch (wait.what) {
    case wire::Awaited::fence:
      return fmt::format("{}{} in a fence of {}", start,
                         blockage.missing.empty() ? "" : " for " + blockage.missing.describe(),
                         members_in_words(snapshot, wait));
    case wire::Awaited::key:
      if (wait.key.starts_with(wire::Get::kRegionPrefix)) {
        return fmt::format("{} for the region '{}' of {}", start,
                           key.substr(wire::Get::kRegionPrefix.size()),
                           members_in_words(snapshot, wait));
      }
      return fmt::format("{} for the key '{}' of {}", start, key, members_in_words(snapshot, wait));
    case wire::Awaited::name:
      return fmt::format("{} for the name '{}' to be published", start, key);
    default:
      return start + " for a spawned job to start";
  }
}

std::string cycle_in_words(const Cycle& cycle) {
  const std::vector<Rank>& ranks = cycle.ranks;
  if (ranks.size() == 1) return fmt::format("rank {} waits for itself", ranks[0]);
  std::string text = fmt::format("rank {} waits for rank {}", ranks[0], ranks[1]);
  if (ranks.size() == 3) text += fmt::format(", which waits for rank {}", ranks[2]);
  if (ranks.size() > 3) text += fmt::format(", and so on through {} more", ranks.size() - 2);
  return text +
         fmt::format(", {} rank {}", ranks.size() > 3 ? "back to" : "which waits for", ranks[0]);
}

void describe_blockages(const Snapshot& snapshot, const Diagnosis& diagnosis, Lines& lines) {
  RankSet described;
  RankSet left_out;
  for (std::size_t i = 0; i < diagnosis.blockages.size(); ++i) {
    const Blockage& blockage = diagnosis.blockages[i];
    if (i >= kBlockagesShown) {
      left_out.add(blockage.wait.ranks);
      continue;
    }
    lines.push_back(blockage_in_words(snapshot, blockage));
    const RankSet fresh = blockage.missing.minus(described);
    describe_ranks(snapshot, fresh, /*folds=*/fresh.size() > kRanksShown, lines);
    described.add(blockage.missing);
  }
  if (left_out.empty()) return;
  lines.push_back(fmt::format("and {} by {}, which --json lists",
                              counted(diagnosis.blockages.size() - kBlockagesShown, "more wait"),
                              left_out.describe()));
}

void describe_cycles(const Diagnosis& diagnosis, const Screen& screen, Lines& lines) {
  for (std::size_t i = 0; i < std::min(diagnosis.cycles.size(), kCyclesShown); ++i) {
    const Cycle& cycle = diagnosis.cycles[i];
    lines.push_back(screen.paint("deadlock: ", Tone::bad) + cycle_in_words(cycle));
    if (cycle.only_fences) lines.emplace_back("  they are in different fences");
  }
}

RankSet hosts_that_are(wire::HostState state, const Snapshot& snapshot) {
  // A job that has no hosts yet waits for all of the tree's.
  const Placement& placement = snapshot.job.placement;
  const RankSet concerned =
      placement.empty() ? RankSet::span(0, snapshot.tree.hosts.size()) : placement.hosts();
  HostSet hosts;
  for (const HostIndex host : concerned) {
    if (snapshot.tree.hosts.at(host).state == state) hosts.add(host);
  }
  return hosts;
}

void describe_hosts(const Snapshot& snapshot, const Screen& screen, Lines& lines) {
  const auto note = [&](const HostSet& hosts, std::string_view trouble) {
    if (hosts.empty()) return;
    lines.push_back(screen.paint(fmt::format("{} {} {}", host_names(snapshot.tree, hosts),
                                             verb(hosts, "has", "have"), trouble),
                                 Tone::bad));
  };
  note(snapshot.silent_hosts, "not answered");
  note(hosts_that_are(wire::HostState::starting, snapshot), "no daemon yet");
  note(hosts_that_are(wire::HostState::lost, snapshot), "been lost");
}

std::string queue_in_words(const Snapshot& snapshot) {
  std::uint64_t slots = 0;
  std::uint64_t free = 0;
  for (const wire::HostSummary& host : snapshot.tree.hosts) {
    if (host.state != wire::HostState::up) continue;
    slots += host.slots;
    free += host.slots - std::min(host.slots, host.busy);
  }
  return fmt::format("it waits for {}; {} of {} are free, and the queue has {} ahead of it",
                     counted(snapshot.job.size, "slot"), free, slots,
                     counted(snapshot.job.runs_ahead, "job"));
}

Json json_of(const Snapshot& snapshot, const Blockage& blockage) {
  constexpr const char* kKinds[] = {"fence", "key", "name", "spawn"};
  const wire::WaitReport& wait = blockage.wait;
  const auto members = [&](const wire::Members& each) {
    return Json::object(
        {{"job", wire::job_id(snapshot.tree.id, each.job)}, {"ranks", each.ranks.to_string()}});
  };
  const char* kind = kKinds[std::min(static_cast<std::size_t>(wait.what), std::size(kKinds) - 1)];
  return Json::object({{"kind", blockage.presumed ? "presumed" : kind},
                       {"ranks", Json::array(wait.ranks)},
                       {"missing", Json::array(blockage.missing)},
                       {"waited_ms", blockage.presumed ? Json() : Json(wait.waited)},
                       {"members", Json::array(wait.members, members)},
                       {"key", Json::or_null(wait.key)}});
}

}  // namespace

Lines explain(const Snapshot& snapshot, const Diagnosis& diagnosis, const Screen& screen) {
  Lines lines;
  if (!snapshot.is_live) return lines;
  describe_hosts(snapshot, screen, lines);
  if (snapshot.job.placement.empty()) {
    lines.push_back(queue_in_words(snapshot));
  } else {
    describe_blockages(snapshot, diagnosis, lines);
    describe_cycles(diagnosis, screen, lines);
  }
  return lines;
}

Lines describe_all_ranks(const Snapshot& snapshot) {
  Lines lines;
  describe_ranks(snapshot, RankSet::span(0, snapshot.ranks.size()), /*folds=*/true, lines);
  return lines;
}

Json json_of(const Snapshot& snapshot, Rank rank) {
  const RankView& view = snapshot.ranks[rank];
  const bool is_connected =
      view.report.contact != wire::Contact::none || snapshot.job.joined.contains(rank);
  return Json::object(
      {{"rank", rank},
       {"host", snapshot.host_of(rank)},
       {"pid", view.pid()},
       {"state", name_of(view.condition)},
       {"connected", snapshot.is_live ? Json(is_connected) : Json()},
       {"exit_code",
        view.report.activity == wire::Activity::exited ? Json(view.report.status) : Json()}});
}

void add_diagnosis(const Snapshot& snapshot, const Diagnosis& diagnosis, Json& report) {
  const auto rank = [&](Rank each) { return json_of(snapshot, each); };
  const auto blockage = [&](const Blockage& each) { return json_of(snapshot, each); };
  const auto cycle = [](const Cycle& each) { return Json::array(each.ranks); };
  const RankSet starting = hosts_that_are(wire::HostState::starting, snapshot);
  report.set("waiting", Json::array(diagnosis.waiting));
  report.set("missing", Json::array(diagnosis.missing, rank));
  report.set("waits", Json::array(diagnosis.blockages, blockage));
  report.set("cycles", Json::array(diagnosis.cycles, cycle));
  report.set("silent_hosts", host_names_json(snapshot.tree, snapshot.silent_hosts));
  report.set("starting_hosts", host_names_json(snapshot.tree, starting));
}

}  // namespace convene
