#include "daemon/core/fences.h"

#include <fmt/core.h>

namespace convene::core {

wire::Reply Fences::prepare(Proc caller, Members& members) const {
  std::map<JobNumber, RankSet> by_job;
  if (members.empty())
    by_job[caller.job] = RankSet::span(0, context_.jobs.at(caller.job).spec.size());
  for (const auto& [job, ranks] : members) by_job[job != 0 ? job : caller.job].add(ranks);
  if (!by_job[caller.job].contains(caller.rank)) {
    return {Status::invalid, fmt::format("rank {} is not a member of its fence", caller.rank)};
  }
  members.clear();
  for (auto& [number, ranks] : by_job) {
    if (ranks.empty()) continue;
    if (const Job* job = context_.find_job(number)) {
      if (wire::Reply refusal = job->check_rank(ranks.back()); refusal.failed()) return refusal;
    }
    members.push_back({number, std::move(ranks)});
  }
  const auto queue = open_.find(members);
  if (queue != open_.end() && queue->second.size() >= limits::kFencesPerRank &&
      queue->second.back().entered.contains(caller)) {
    return {Status::limit, fmt::format("a rank can be in at most {} fences over the same ranks",
                                       limits::kFencesPerRank)};
  }
  return {};
}

template <class Predicate>
std::pair<Fences::Queue, Fences::RoundAt> Fences::first_round_lacking(const Members& members,
                                                                      Predicate has_it) {
  const Queue queue = open_.try_emplace(members).first;
  std::list<Round>& rounds = queue->second;
  auto round = std::find_if_not(rounds.begin(), rounds.end(), has_it);
  if (round == rounds.end()) round = rounds.insert(round, new_round(members));
  return {queue, round};
}

Fences::Round Fences::new_round(const Members& members) {
  Round round{.id = ++rounds_begun_, .is_apex = true};
  RankSet branches;
  for (const auto& [number, ranks] : members) {
    std::uint32_t within = 0;
    if (const Job* job = context_.find_job(number)) {
      within = job->local.intersection(ranks).size();
      round.ranks_missing += within;
      for (std::uint32_t branch = 0; branch < job->below.size(); ++branch) {
        const std::uint32_t count = job->below[branch].intersection(ranks).size();
        if (count > 0) branches.add(branch);
        within += count;
      }
    }
    round.is_apex = round.is_apex && within == ranks.size();
  }
  round.children_missing = branches.size();
  return round;
}

void Fences::enter(Proc caller, WaitId wait, const Members& members, bool collect) {
  const auto [queue, round] = first_round_lacking(
      members, [&](const Round& each) { return each.entered.contains(caller); });
  round->entered.emplace(caller, wait);
  round->collect = round->collect || collect;
  --round->ranks_missing;
  advance(queue, round);
}

void Fences::on_ready(HostIndex child, const wire::FenceReady& ready) {
  const auto [queue, round] = first_round_lacking(
      ready.members, [&](const Round& each) { return each.children.contains(child); });
  round->children.emplace(child, ready.round);
  round->records += ready.records.view();
  --round->children_missing;
  advance(queue, round);
}

void Fences::advance(Queue queue, RoundAt round) {
  const Members& members = queue->first;
  if (const wire::Absentee absentee = absentee_among(members); absentee.job != 0) {
    return finish(queue, round, {.absentee = absentee});
  }
  if (round->ranks_missing > 0 || round->children_missing > 0) return;
  export_local_data(members, *round);
  std::string records = std::move(round->records);
  if (round->is_apex) {
    return finish(queue, round,
                  {.segment = records.empty() ? Bytes() : Bytes(wire::build_segment(records))});
  }
  round->sent_up = true;
  sent_up_.emplace(round->id, std::pair(queue, round));
  context_.send(context_.shape.parent(),
                wire::FenceReady{round->id, members, Bytes::borrow(records)});
}

void Fences::export_local_data(const Members& members, Round& round) {
  const Store::Audience audience = audience_of(members);
  const auto export_keys = [&](Proc owner) {
    const Job* job = context_.find_job(owner.job);
    if (job == nullptr) return;
    job->store.export_for_fence(owner.rank, audience, round.collect, round.records);
    round.exported.emplace_back(owner, job->store.version_of(owner.rank));
  };
  for (const auto& [proc, wait] : round.entered) export_keys(proc);
  if (audience.whole_job && !round.entered.empty()) export_keys({members[0].job, kJobWide});
}

void Fences::on_done(const wire::Frame& frame) {
  if (const auto entry = sent_up_.extract(frame.header.sender)) {
    finish(entry.mapped().first, entry.mapped().second, frame.as<wire::FenceDone>(), frame.payload);
  }
}

void Fences::finish(Queue queue, RoundAt at, const wire::FenceDone& done, Bytes encoded) {
  const Round round = std::move(*at);
  const Store::Audience audience = audience_of(queue->first);
  queue->second.erase(at);
  if (queue->second.empty()) open_.erase(queue);

  if (done.absentee.job != 0) context_.report(done.absentee.job);
  for (const auto& [child, id] : round.children) {
    if (encoded.empty()) encoded = Bytes(wire::encode(done));
    context_.route({{wire::FenceDone::kKind, id, child}, encoded});
  }

  if (done.absentee.job != 0) {
    std::vector<WaitId> waits;
    for (const auto& [proc, wait] : round.entered) waits.push_back(wait);
    return context_.strand(waits, done.absentee);
  }
  // Only now: a fence that fails, or that another overtakes, must not count as having told anyone.
  for (const auto& [owner, version] : round.exported) {
    if (Job* job = context_.find_job(owner.job)) {
      job->store.mark_exported(owner.rank, audience, round.collect, version);
    }
  }
  JobNumber stored = 0;
  for (const auto& [proc, wait] : round.entered) {
    Job* job = context_.find_job(proc.job);
    if (job != nullptr && std::exchange(stored, proc.job) != proc.job && !done.segment.empty()) {
      job->store.add_segment(done.segment);
    }
    context_.settle(wait, {}, done.segment);
  }
}

void Fences::fail_those_missing_a_member() {
  std::vector<std::pair<Queue, RoundAt>> doomed;
  for (auto queue = open_.begin(); queue != open_.end(); ++queue) {
    if (absentee_among(queue->first).job == 0) continue;
    for (auto round = queue->second.begin(); round != queue->second.end(); ++round) {
      if (!round->sent_up) doomed.emplace_back(queue, round);  // the parent decides the others
    }
  }
  for (const auto& [queue, round] : doomed) advance(queue, round);
}

wire::Absentee Fences::absentee_among(const Members& members) const {
  for (const auto& [number, ranks] : members) {
    const Job* job = context_.find_job(number);
    // The root knows every job that has not ended.
    if (job == nullptr && context_.shape.is_root()) return {number, ranks.front(), false};
    if (job == nullptr) continue;
    if (ranks.back() >= job->spec.size()) return {number, ranks.back(), false};
    if (ranks.intersects(job->dead)) return {number, ranks.intersection(job->dead).front(), true};
    if (ranks.intersects(job->gone)) return {number, ranks.intersection(job->gone).front(), false};
  }
  return {};
}

Store::Audience Fences::audience_of(const Members& members) const {
  const Job* job = context_.find_job(members[0].job);
  if (members.size() == 1 && job != nullptr && members[0].ranks.size() == job->spec.size()) {
    return {};
  }
  std::string text;
  for (const auto& [number, ranks] : members) {
    text += fmt::format("{}:{};", number, ranks.to_string());
  }
  return {false, std::hash<std::string>()(text)};
}

}  // namespace convene::core
