// What ranks ask of the node, through any front end.
#include <fmt/core.h>

#include "daemon/core/attributes.h"
#include "daemon/core/causes.h"
#include "daemon/core/node.h"

namespace convene::core {

void Node::join(Proc caller, Front front) {
  Job& job = context_.jobs.at(caller.job);
  LocalRank& rank = job.at(caller.rank);
  if (rank.phase == Phase::exited) return;
  rank.phase = Phase::joined;
  // A library that uses libconvene inside an MPI program does not change what the rank is.
  if (front != Front::native || rank.front == Front::none) rank.front = front;
  if (front != Front::native) job.in_library.add(caller.rank);
  context_.progress(job).joined.add(caller.rank);
  hidden_waits_.on_change(job);
}

void Node::finalize(Proc caller, Front front) {
  Job& job = context_.jobs.at(caller.job);
  LocalRank& rank = job.at(caller.rank);
  if (front == Front::native && job.in_library.contains(caller.rank)) return;
  if (rank.phase == Phase::joined) rank.phase = Phase::finalized;
  if (job.in_library.contains(caller.rank)) {
    job.in_library.remove(caller.rank);
    ++rank.programs_run;
    context_.progress(job);  // each report says who is in the library
  }
}

wire::Reply Node::put(Proc caller, const std::vector<wire::Entry>& entries, bool job_wide) {
  Job& job = context_.jobs.at(caller.job);
  const Rank owner = job_wide ? kJobWide : caller.rank;
  // libpmix hands over a whole host's data in one piece, under one rank.
  const std::size_t shares = job.at(caller.rank).front == Front::pmix ? job.ranks.size() : 1;
  wire::Reply reply = job.store.put(owner, caller.rank, entries, job.quota() * shares);
  if (!reply.failed() && !entries.empty()) gets_.on_change({caller.job, owner});
  return reply;
}

// Answers at once if the caller may not wait.
std::optional<WaitId> Node::begin_wait(Wait wait, Millis timeout) {
  Job& job = context_.jobs.at(wait.waiter.job);
  if (job.ending || job.at(wait.waiter.rank).phase == Phase::exited) {
    context_.respond(wait.ticket, {Status::job_ending, "the job or the rank is ending"});
    return std::nullopt;
  }
  if (context_.waits.count_of(wait.waiter) >= limits::kWaitsPerRank) {
    context_.respond(wait.ticket,
                     {Status::limit, fmt::format("a rank can have at most {} requests waiting",
                                                 limits::kWaitsPerRank)});
    return std::nullopt;
  }
  const bool on_ranks = wait.kind == wire::Fence::kKind || wait.kind == wire::Get::kKind;
  if (on_ranks && !std::exchange(job.has_waited, true)) context_.progress(job).waited = true;
  wait.since += context_.now;
  return context_.waits.add(std::move(wait), deadline_after(context_.now, timeout));
}

void Node::fence(Proc caller, const Ticket& ticket, wire::Fence request) {
  wire::Reply refusal = fences_.prepare(caller, request.members);
  if (!refusal.failed()) refusal = put(caller, request.entries);
  if (refusal.failed()) return context_.respond(ticket, std::move(refusal));
  if (const auto id = begin_wait({ticket, caller, wire::Fence::kKind})) {
    fences_.enter(caller, *id, request.members, request.collect);
  }
}

void Node::get(Proc caller, const Ticket& ticket, wire::Get request) {
  const Proc target{request.job != 0 ? request.job : caller.job, request.rank};
  const Job* job = context_.find_job(target.job);
  const bool is_job_wide = target == Proc{caller.job, kJobWide};
  wire::Reply refusal = check_key(request.key);
  if (!refusal.failed() && job != nullptr && !is_job_wide) refusal = job->check_rank(target.rank);
  if (refusal.failed()) return context_.respond(ticket, std::move(refusal));
  if (auto reply = gets_.look_up(caller.job, target, request.key)) {
    return context_.respond(ticket, std::move(*reply));
  }
  // Unless a proxy puts its keys, nobody else could end a rank's wait for itself.
  if (target == caller && job->at(caller.rank).front != Front::pmix &&
      !request.key.starts_with(wire::Get::kRegionPrefix)) {
    return context_.respond(ticket, {Status::not_found, "this rank has not put that key"});
  }
  Wait wait{ticket, caller, wire::Get::kKind, target, std::move(request.key)};
  wait.since = -std::clamp<Millis>(request.waited, 0, INT32_MAX);
  const auto id = begin_wait(std::move(wait), request.timeout);
  if (id) gets_.park(*id);
}

wire::Reply Node::get_job_wide(Proc caller, std::string_view key) const {
  auto reply = gets_.look_up(caller.job, {caller.job, kJobWide}, key);
  return reply ? std::move(*reply) : wire::Reply{Status::not_found};
}

wire::Reply Node::attribute(Proc caller, const wire::Attribute& request) const {
  return attribute_of(context_, context_.jobs.at(caller.job), request.rank, request.name);
}

wire::Reply Node::dead_ranks(Proc caller) const {
  return {.value = Bytes(context_.jobs.at(caller.job).dead.to_string())};
}

void Node::abort(Proc caller, const Ticket& ticket, const wire::Abort& request) {
  const Job& job = context_.jobs.at(caller.job);
  if (job.ending) return context_.respond(ticket, {});
  begin_wait({ticket, caller, wire::Abort::kKind});
  on_trouble(causes::aborted(context_, job.spec, caller.rank, job.at(caller.rank).pid, request));
}

void Node::give_up(Proc caller, const wire::GiveUp& request) {
  on_trouble(causes::proxy_gave_up(context_, caller.job, request));
}

void Node::describe_job(Proc caller, const Ticket& ticket, const wire::DescribeJob& request) {
  const Job* job = context_.find_job(request.job != 0 ? request.job : caller.job);
  if (job == nullptr) return ask_root(caller, ticket, request);
  context_.respond(ticket, {.value = Bytes(wire::encode(map_of(*context_.tree, job->spec)))});
}

void Node::ask(Wait wait, const std::string& payload) {
  const Proc caller = wait.waiter;
  const wire::Kind kind = wait.kind;
  if (const auto id = begin_wait(std::move(wait))) {
    tell_root(wire::Ask{*id, caller.job, caller.rank, kind, Bytes::borrow(payload)});
  }
}

}  // namespace convene::core
