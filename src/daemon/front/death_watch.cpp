#include "daemon/front/death_watch.h"

#include <fmt/core.h>

namespace convene::front {

void DeathWatch::add(JobNumber job, const RankSet& announced) {
  if (jobs_.contains(job)) announced_[job].add(announced);
}

RankSet DeathWatch::dead_of(JobNumber job) const {
  RankSet dead = jobs_.at(job).dead;
  if (announced_.contains(job)) dead.add(announced_.at(job));
  return dead;
}

std::optional<wire::Reply> DeathWatch::reply_for(JobNumber job, std::uint32_t at_least) const {
  const wire::Reply ending{Status::job_ending, "the job is ending"};
  if (!jobs_.contains(job)) return ending;
  const RankSet dead = dead_of(job);
  if (dead.size() >= at_least) return wire::Reply{.value = Bytes(dead.to_string())};
  if (jobs_.at(job).ending) return ending;
  return std::nullopt;
}

std::optional<wire::Reply> DeathWatch::ask(JobNumber job, const core::Ticket& ticket,
                                           std::uint32_t at_least) {
  if (auto reply = reply_for(job, at_least)) return reply;
  if (at_least >= jobs_.at(job).spec.size()) {
    return wire::Reply{Status::not_found, "the job has not that many other ranks"};
  }
  if (waiting_[job].size() >= limits::kWaitsPerRank) {
    return wire::Reply{
        Status::limit,
        fmt::format("a job can have at most {} requests waiting for deaths on a host",
                    limits::kWaitsPerRank)};
  }
  waiting_[job].emplace(at_least, ticket);
  return std::nullopt;
}

std::vector<core::Response> DeathWatch::take_due() {
  std::vector<core::Response> due;
  for (auto& [job, tickets] : waiting_) {
    while (!tickets.empty()) {
      auto reply = reply_for(job, tickets.begin()->first);
      if (!reply) break;
      due.push_back({tickets.extract(tickets.begin()).mapped(), std::move(*reply)});
    }
  }
  return due;
}

void DeathWatch::cancel(JobNumber job, std::uint64_t connection) {
  if (!waiting_.contains(job)) return;
  std::erase_if(waiting_[job], [&](const auto& entry) { return entry.second.peer == connection; });
}

void DeathWatch::forget(JobNumber job) {
  announced_.erase(job);
  waiting_.erase(job);
}

}  // namespace convene::front
