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

std::pair<Fences::Queue, Fences::RoundAt> Fences::begin_round(const Members& members) {
  Round round{.sequence = ++series_[members].begun, .is_apex = true};
  for (const auto& [number, ranks] : members) {
    const Job* job = context_.find_job(number);
    const std::uint32_t here = job != nullptr ? job->local.intersection(ranks).size() : 0;
    round.ranks_missing += here;
    round.is_apex = round.is_apex && (context_.shape.is_root() || here == ranks.size());
    if (job == nullptr) continue;
    const bool is_whole = ranks.size() == job->spec.size();
    round.hosts.add(is_whole ? job->hosts_below
                             : job->spec.placement.hosts_of(job->ranks_below.intersection(ranks)));
  }
  round.hosts_missing = round.hosts;
  const Queue queue = open_.try_emplace(members).first;
  return {queue, queue->second.insert(queue->second.end(), std::move(round))};
}

std::optional<std::pair<Fences::Queue, Fences::RoundAt>> Fences::find_round(
    const Members& members, std::uint32_t sequence) {
  const Queue queue = open_.find(members);
  if (queue == open_.end()) return std::nullopt;
  const RoundAt round = std::ranges::find(queue->second, sequence, &Round::sequence);
  return round != queue->second.end() ? std::optional(std::pair(queue, round)) : std::nullopt;
}

void Fences::enter(Proc caller, WaitId wait, const Members& members, bool collect) {
  Queue queue = open_.try_emplace(members).first;
  RoundAt round = std::ranges::find_if(
      queue->second, [&](const Round& each) { return !each.entered.contains(caller); });
  if (round == queue->second.end()) std::tie(queue, round) = begin_round(members);
  round->entered.emplace(caller, wait);
  round->collect = round->collect || collect;
  --round->ranks_missing;
  advance(queue, round);
}

// A child that has just been adopted repeats what its old parent may have passed on already.
void Fences::on_ready(HostIndex child, const wire::FenceReady& ready) {
  const Members& members = ready.members;
  const HostSet hosts = context_.shape.branch_of(child)->hosts();
  if (!find_round(members, ready.sequence)) {
    wire::Absentee absentee = absentee_among(members);
    if (absentee.job == 0 && !knows_any_of(members))
      absentee = {members.at(0).job, members[0].ranks.front()};
    if (absentee.job != 0) {
      context_.report(absentee.job);
      const wire::FenceDone done{members, ready.sequence, absentee};
      return context_.links.send_down({{wire::FenceDone::kKind}, Bytes(wire::encode(done))}, hosts);
    }
    for (std::size_t i = 0; i < limits::kFencesPerRank && series_[members].begun < ready.sequence;
         ++i)
      begin_round(members);
  }
  const auto found = find_round(members, ready.sequence);
  if (!found || !found->second->hosts_missing.intersects(hosts)) return;
  const auto [queue, round] = *found;
  round->hosts_missing = round->hosts_missing.minus(hosts);
  round->records += ready.records.view();
  advance(queue, round);
}

void Fences::advance(Queue queue, RoundAt round) {
  const Members& members = queue->first;
  if (const wire::Absentee absentee = absentee_among(members); absentee.job != 0) {
    return finish(queue, round, {members, round->sequence, absentee});
  }
  if (round->ranks_missing > 0 || !round->hosts_missing.empty()) return;
  export_local_data(members, *round);
  const std::string records = std::move(round->records);
  if (round->is_apex) {
    return finish(queue, round,
                  {members,
                   round->sequence,
                   {},
                   records.empty() ? Bytes() : Bytes(wire::build_segment(records))});
  }
  round->sent_up =
      Bytes(wire::encode(wire::FenceReady{members, round->sequence, Bytes::borrow(records)}));
  context_.links.send_unkept(Links::kUp, {{wire::FenceReady::kKind}, round->sent_up});
}

void Fences::send_up_again() {
  for (const auto& [members, rounds] : open_) {
    for (const Round& round : rounds) {
      if (!round.sent_up.empty())
        context_.links.send_unkept(Links::kUp, {{wire::FenceReady::kKind}, round.sent_up});
    }
  }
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
  const auto done = frame.as<wire::FenceDone>();
  const auto found = find_round(done.members, done.sequence);
  if (found && !found->second->sent_up.empty())
    finish(found->first, found->second, done, frame.payload);
}

void Fences::finish(Queue queue, RoundAt at, const wire::FenceDone& done, Bytes encoded) {
  const Round round = std::move(*at);
  const Store::Audience audience = audience_of(queue->first);
  queue->second.erase(at);
  if (queue->second.empty()) open_.erase(queue);

  if (done.absentee.job != 0) {
    if (knows_any_of(done.members)) series_[done.members].failure = done.absentee;
    context_.report(done.absentee.job);
  }
  if (const HostSet waiting = round.hosts.minus(round.hosts_missing); !waiting.empty()) {
    context_.links.send_down(
        {{wire::FenceDone::kKind}, encoded.empty() ? Bytes(wire::encode(done)) : encoded}, waiting);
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
      if (round->sent_up.empty())
        doomed.emplace_back(queue, round);  // the parent decides the others
    }
  }
  for (const auto& [queue, round] : doomed) advance(queue, round);
}

bool Fences::knows_any_of(const Members& members) const {
  return std::ranges::any_of(
      members, [&](const wire::Members& each) { return context_.jobs.contains(each.job); });
}

void Fences::forget(JobNumber job) {
  for (auto& [members, series] : series_) {
    const auto ended = std::ranges::find(members, job, &wire::Members::job);
    if (ended != members.end() && series.failure.job == 0)
      series.failure = {job, ended->ranks.front()};
  }
  std::erase_if(series_, [&](const auto& entry) { return !knows_any_of(entry.first); });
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
  const auto series = series_.find(members);
  return series != series_.end() ? series->second.failure : wire::Absentee();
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
