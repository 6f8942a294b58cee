#include "daemon/app/reports.h"

#include <unistd.h>

#include <algorithm>

namespace convene::app {
namespace {

wire::RankReport report_rank(Rank rank, const core::LocalRank& local) {
  wire::RankReport report{.rank = rank, .pid = local.pid};
  if (local.front != core::Front::none) {
    report.contact =
        local.phase == core::Phase::finalized ? wire::Contact::finalized : wire::Contact::joined;
    report.may_hide_waits = local.front != core::Front::native;
  }
  if (local.phase == core::Phase::exited) {
    report.activity = wire::Activity::exited;
    report.status = local.exit.status();
  } else if (local.pid != 0) {
    report.activity = wire::Activity::running;
  }
  return report;
}

// Every host has the same rounds open over the same members, so a position names one.
void report_fences(const core::Node& node, JobNumber job, std::vector<wire::WaitReport>& waits) {
  const core::Context& context = node.context();
  for (const auto& [members, rounds] : node.fences().open()) {
    std::uint64_t position = 0;
    for (const core::Fences::Round& round : rounds) {
      wire::WaitReport fence{.members = members, .sequence = position++};
      for (const auto& [proc, id] : round.entered) {
        if (proc.job != job) continue;
        fence.ranks.add(proc.rank);
        const auto wait = context.waits.all().find(id);
        if (wait == context.waits.all().end()) continue;
        fence.waited = std::max(fence.waited, context.now - wait->second.since);
      }
      if (!fence.ranks.empty()) waits.push_back(std::move(fence));
    }
  }
}

void report_other_waits(const core::Context& context, JobNumber job,
                        std::vector<wire::WaitReport>& waits) {
  // A rank with thousands of gets in flight is explained by its oldest few.
  constexpr std::size_t kWaitsPerRank = 16;
  std::map<Rank, std::size_t> counts;
  for (const auto& [id, wait] : context.waits.all()) {
    if (wait.waiter.job != job) continue;
    wire::WaitReport report{.ranks = RankSet::only(wait.waiter.rank),
                            .waited = context.now - wait.since,
                            .key = wait.key};
    if (wait.kind == wire::Get::kKind) {
      report.what = wire::Awaited::key;
      if (wait.target.rank != kJobWide) {
        report.members.push_back({wait.target.job, RankSet::only(wait.target.rank)});
      }
    } else if (wait.kind == wire::Lookup::kKind) {
      report.what = wire::Awaited::name;
    } else if (wait.kind == wire::Spawn::kKind) {
      report.what = wire::Awaited::spawn;
    } else {
      continue;
    }
    if (++counts[wait.waiter.rank] <= kWaitsPerRank) waits.push_back(std::move(report));
  }
}

}  // namespace

wire::RanksReport report_ranks(const core::Node& node, const core::Job& job) {
  wire::RanksReport report;
  auto local = job.ranks.begin();
  for (const Rank rank : job.local) report.ranks.push_back(report_rank(rank, *local++));
  report_fences(node, job.number(), report.waits);
  report_other_waits(node.context(), job.number(), report.waits);
  return report;
}

wire::KeysReport report_keys(const core::Job& job, const wire::KeysQuestion& question) {
  const bool wants_all = question.rank == kNoRank;
  RankSet owners = wants_all ? job.local : RankSet::only(question.rank);
  owners.add(kJobWide);
  wire::KeysReport report;
  std::size_t bytes = 0;
  for (const Rank owner : owners) {
    std::size_t unseen = job.store.keys_of(owner).size();
    for (const auto& [key, value] : job.store.keys_of(owner)) {
      if (bytes > wire::KeysReport::kBytes) break;
      --unseen;
      const Rank payer = job.store.payer_of(owner, value);
      if (!wants_all && payer != question.rank) continue;
      const std::string_view start = value.bytes.view().substr(0, wire::KeyReport::kValueBytes);
      bytes += key.size() + start.size() + limits::kEntryOverhead;
      report.keys.push_back(
          {payer, key, value.scope, value.bytes.size(), value.bytes.slice(start)});
    }
    report.omitted += unseen;
  }
  return report;
}

wire::PeersReport report_peers(const core::Context& context, const front::Peers& peers,
                               const net::Tree& tree) {
  wire::PeersReport report{.pid = getpid()};
  for (const auto& [host, link] : tree.links()) {
    report.peers.push_back({.fd = link->fd(),
                            .host = context.name_of(host),
                            .state = host < context.shape.self() ? "parent" : "child",
                            .authentication = "tree secret",
                            .queued = link->queued()});
  }
  for (const auto& peer : peers.all()) {
    if (!peer) continue;
    report.peers.push_back({.fd = peer->fd(),
                            .job = peer->proc().job,
                            .rank = peer->proc().job != 0 ? peer->proc().rank : kNoRank,
                            .pid = peer->pid(),
                            .state = name_of(peer->state()),
                            .authentication = peer->pid() != 0 ? "same user" : "inherited",
                            .queued = peer->queued()});
  }
  return report;
}

}  // namespace convene::app
