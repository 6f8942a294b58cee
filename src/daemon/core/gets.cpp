#include "daemon/core/gets.h"

#include <fmt/core.h>

#include <utility>

namespace convene::core {
namespace {

constexpr JobNumber kAnyJob = 0;

}  // namespace

bool Gets::is_here(Proc owner) const {
  const Job* job = context_.find_job(owner.job);
  return job != nullptr && (owner.rank == kJobWide || job->local.contains(owner.rank));
}

std::optional<wire::Reply> Gets::look_up(JobNumber asking, Proc target,
                                         std::string_view key) const {
  const bool here = is_here(target);
  auto value = context_.jobs.at(here ? target.job : asking).store.find(target, key);
  if (!value) return std::nullopt;
  if (!is_visible(value->scope, here)) {
    return wire::Reply{Status::scope, fmt::format("rank {} put that key for {} only", target.rank,
                                                  here ? "other hosts" : "its own host")};
  }
  if (!value->is_here) return std::nullopt;
  return wire::Reply{.value = std::move(value->bytes)};
}

// Whether a key that an owner on this host lacks may still come.
Status Gets::outlook_of(Proc owner) const {
  const Job& job = context_.jobs.at(owner.job);
  if (owner.rank == kJobWide) {
    RankSet able = job.local.minus(job.gone);
    for (const WaitId id : context_.waits.targeting(owner)) {
      able.remove(context_.waits.find(id)->waiter.rank);
    }
    return able.empty() ? Status::not_found : Status::ok;
  }
  if (job.dead.contains(owner.rank)) return Status::rank_gone;
  return job.gone.contains(owner.rank) ? Status::not_found : Status::ok;
}

void Gets::park(WaitId id) {
  const Wait& wait = *context_.waits.find(id);
  if (!is_here(wait.target)) return fetch(wait.waiter.job, wait.target, wait.key);
  const Status outlook = outlook_of(wait.target);
  if (outlook == Status::ok) {
    context_.effects.orders.emplace_back(Want{wait.target, wait.key});
  } else {
    fail(context_.waits.targeting(wait.target), wait.target, outlook);
  }
}

// Returns the gets that still wait.
std::vector<WaitId> Gets::settle_known(Proc target, JobNumber asking) {
  std::vector<WaitId> waiting;
  for (const WaitId id : context_.waits.targeting(target)) {
    const Wait& wait = *context_.waits.find(id);
    if (asking != kAnyJob && wait.waiter.job != asking) continue;
    if (auto reply = look_up(wait.waiter.job, target, wait.key)) {
      context_.settle(id, std::move(*reply));
    } else {
      waiting.push_back(id);
    }
  }
  return waiting;
}

void Gets::fail(const std::vector<WaitId>& ids, Proc target, Status outlook) {
  if (outlook == Status::ok || ids.empty()) return;
  if (outlook == Status::rank_gone) return context_.strand(ids, {target.job, target.rank, true});
  for (const WaitId id : ids)
    context_.settle(id, {outlook, "no rank is left that could put the key"});
}

void Gets::on_change(Proc owner) {
  const std::vector<WaitId> waiting = settle_known(owner, kAnyJob);
  if (!waiting.empty()) fail(waiting, owner, outlook_of(owner));
  const auto parked = parked_fetches_.find(owner);
  if (parked == parked_fetches_.end()) return;
  std::erase_if(parked->second,
                [&](const auto& entry) { return serve(entry.first.first, entry.second); });
  if (parked->second.empty()) parked_fetches_.erase(parked);
}

void Gets::fetch(JobNumber asking, Proc target, const std::string& key) {
  if (!fetching_.try_emplace({asking, target}, key).second) return;
  const std::uint32_t known = context_.jobs.at(asking).store.fetched_version(target);
  context_.send(context_.shape.self(), wire::Fetch{asking, target.job, target.rank, known, key});
}

void Gets::on_fetch(const wire::Frame& frame) {
  const auto request = frame.as<wire::Fetch>();
  const HostIndex asker = frame.header.sender;
  const auto refuse = [&](Status outlook) {
    context_.send(asker, wire::Fetched{request.for_job, request.job, request.rank, {}, outlook});
  };
  const Job* job = context_.find_job(request.job);
  if (job == nullptr && !context_.shape.is_root()) return context_.links.send_up(frame);
  if (job == nullptr || request.rank >= job->spec.size()) return refuse(Status::not_found);

  const HostIndex home = job->spec.placement.host_of(request.rank);
  if (job->lost_hosts.contains(home)) return refuse(Status::rank_gone);
  if (home != context_.shape.self()) return context_.forward(home, frame);
  if (serve(asker, request)) return;
  const Proc owner{request.job, request.rank};
  parked_fetches_[owner][{asker, request.for_job}] = request;
  context_.effects.orders.emplace_back(Want{owner, request.key});
}

bool Gets::serve(HostIndex host, const wire::Fetch& request) {
  const std::string records =
      context_.jobs.at(request.job).store.export_since(request.rank, request.known_version);
  const Status outlook = outlook_of({request.job, request.rank});
  if (records.empty() && outlook == Status::ok) return false;
  if (outlook != Status::ok) context_.report(request.job);
  context_.send(host, wire::Fetched{request.for_job, request.job, request.rank,
                                    Bytes::borrow(records), outlook});
  return true;
}

void Gets::on_fetched(const wire::Fetched& fetched) {
  const Proc target{fetched.job, fetched.rank};
  if (fetching_.erase({fetched.for_job, target}) == 0) return;
  context_.jobs.at(fetched.for_job).store.add_fetched(target, fetched.records.view());
  const std::vector<WaitId> waiting = settle_known(target, fetched.for_job);
  if (fetched.outlook != Status::ok) return fail(waiting, target, fetched.outlook);
  if (!waiting.empty()) fetch(fetched.for_job, target, context_.waits.find(waiting.front())->key);
}

void Gets::fetch_again() {
  for (const auto& [what, key] : std::exchange(fetching_, {})) fetch(what.first, what.second, key);
}

void Gets::forget(JobNumber job) {
  std::erase_if(fetching_, [&](const auto& entry) { return entry.first.first == job; });
}

}  // namespace convene::core
