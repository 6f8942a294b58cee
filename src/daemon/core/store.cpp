#include "daemon/core/store.h"

#include <fmt/core.h>

#include <algorithm>

namespace convene::core {
namespace {

constexpr std::size_t kSegmentsKept = 8;

std::uint64_t cost_of(std::string_view key, const Bytes& value) {
  return key.size() + value.size() + limits::kEntryOverhead;
}

wire::Reply check(const wire::Entry& entry) {
  if (wire::Reply refusal = check_key(entry.key); refusal.failed()) return refusal;
  if (entry.scope < Scope::local || entry.scope > Scope::global) {
    return {Status::invalid, "a scope must be 1 (local), 2 (remote) or 3 (global)"};
  }
  if (entry.value.size() > limits::kValue) {
    return {Status::limit, fmt::format("a value of {} bytes is past the limit of {}",
                                       entry.value.size(), limits::kValue)};
  }
  return {};
}

bool supersedes(std::uint32_t version, bool is_here, const Store::Value& old) {
  return version > old.version || (version == old.version && is_here);
}

}  // namespace

wire::Reply check_key(std::string_view key, std::string_view noun) {
  if (key.empty()) return {Status::invalid, fmt::format("a {} cannot be empty", noun)};
  if (key.size() <= limits::kKey) return {};
  return {Status::limit,
          fmt::format("a {} of {} bytes is past the limit of {}", noun, key.size(), limits::kKey)};
}

wire::Reply Store::put(Rank owner, Rank payer, const std::vector<wire::Entry>& entries,
                       std::uint64_t quota) {
  if (entries.empty()) return {};
  Own& own = own_[owner];
  std::map<std::string_view, std::uint64_t> costs;
  for (const wire::Entry& entry : entries) {
    if (wire::Reply refusal = check(entry); refusal.failed()) return refusal;
    costs[entry.key] = cost_of(entry.key, entry.value);
  }
  std::uint64_t total = bytes_used_[payer];
  for (const auto& [key, cost] : costs) {
    total += cost;
    const auto old = own.keys.find(key);
    if (old != own.keys.end() && own.by_version.at(old->second.version).payer == payer) {
      total -= cost_of(key, old->second.bytes);
    }
  }
  if (total > quota) {
    return {Status::limit,
            fmt::format("rank {} would hold {} bytes, past its share ({}) of the job's limit of {}",
                        payer, total, quota, limits::kJobData)};
  }
  for (const wire::Entry& entry : entries) store(own, payer, entry);
  return {};
}

void Store::store(Own& own, Rank payer, const wire::Entry& entry) {
  const auto [item, is_new] = own.keys.try_emplace(entry.key);
  if (!is_new) {
    const Rank old_payer = own.by_version.extract(item->second.version).mapped().payer;
    bytes_used_[old_payer] -= cost_of(entry.key, item->second.bytes);
  }
  // A copy, so that a small value does not hold on to the large buffer that it was read into.
  item->second = {++own.version, entry.scope, true, Bytes::copy_of(entry.value.view())};
  own.by_version.emplace(own.version, Change{item, payer, !is_new});
  bytes_used_[payer] += cost_of(entry.key, entry.value);
}

std::optional<Store::Value> Store::find(Proc owner, std::string_view key) const {
  std::optional<Value> own;
  if (owner.job == job_) {
    const Keys& keys = keys_of(owner.rank);
    if (const auto item = keys.find(key); item != keys.end()) own = item->second;
    // Any host may have put a job-wide key since.
    if (own && owner.rank != kJobWide) return own;
  }
  std::optional<Value> best;
  if (const auto cached = cached_.find(owner); cached != cached_.end()) {
    const Keys& keys = cached->second.keys;
    if (const auto item = keys.find(key); item != keys.end()) best = item->second;
  }
  for (const Bytes& segment : segments_) {
    const auto record = wire::Segment(segment.view()).find(owner, key);
    if (record && (!best || supersedes(record->version, record->has_value, *best))) {
      best = {record->version, record->scope, record->has_value, segment.slice(record->value)};
    }
  }
  return best ? best : own;
}

const Store::Own& Store::own_of(Rank owner) const {
  static const Own nothing;
  const auto found = own_.find(owner);
  return found != own_.end() ? found->second : nothing;
}

std::uint32_t Store::version_of(Rank owner) const {
  return own_of(owner).version;
}

const Store::Keys& Store::keys_of(Rank owner) const {
  return own_of(owner).keys;
}

void Store::append(Rank owner, const Change& change, bool with_value, std::string& records) const {
  const auto& [key, value] = *change.item;
  with_value = with_value && value.scope != Scope::local;
  if (owner == kJobWide && !with_value) return;
  // Versions of job-wide keys mean nothing between hosts: with none, the later fence wins.
  wire::append_record(records, {.owner = {job_, owner},
                                .version = owner == kJobWide ? 0 : value.version,
                                .scope = value.scope,
                                .has_value = with_value,
                                .key = key,
                                .value = with_value ? value.bytes.view() : std::string_view()});
}

void Store::export_for_fence(Rank owner, Audience audience, bool collect,
                             std::string& records) const {
  const Own& own = own_of(owner);
  const auto mark = [&](const Marks& marks) { return collect ? marks.collected : marks.announced; };
  std::uint32_t sent = mark(own.whole_job);
  if (!audience.whole_job && audience.subset == own.last_subset_digest) {
    sent = std::max(sent, mark(own.last_subset));
  }
  for (auto at = own.by_version.upper_bound(sent); at != own.by_version.end(); ++at) {
    if (collect || at->second.replaces) append(owner, at->second, collect, records);
  }
}

void Store::mark_exported(Rank owner, Audience audience, bool collect, std::uint32_t version) {
  if (version == 0) return;
  Own& own = own_[owner];
  if (!audience.whole_job && audience.subset != own.last_subset_digest) {
    own.last_subset = {};
    own.last_subset_digest = audience.subset;
  }
  Marks& marks = audience.whole_job ? own.whole_job : own.last_subset;
  marks.announced = std::max(marks.announced, version);
  if (collect) marks.collected = std::max(marks.collected, version);
}

std::string Store::export_since(Rank owner, std::uint32_t version) const {
  const Own& own = own_of(owner);
  std::string records;
  for (auto at = own.by_version.upper_bound(version); at != own.by_version.end(); ++at) {
    append(owner, at->second, true, records);
  }
  return records;
}

void Store::add_segment(Bytes segment) {
  segments_.push_back(std::move(segment));
  if (segments_.size() <= kSegmentsKept) return;
  for (const wire::Record& record : wire::Segment(segments_.front().view()).records()) {
    cache(record);
  }
  segments_.pop_front();
}

void Store::add_fetched(Proc owner, std::string_view records) {
  std::uint32_t& fetched = cached_[owner].fetched_version;
  for (const wire::Record& record : wire::parse_records(records)) {
    cache(record);
    fetched = std::max(fetched, record.version);
  }
}

void Store::add_preput(const wire::Entry& entry) {
  cache({.owner = {job_, kJobWide}, .key = entry.key, .value = entry.value.view()});
}

std::uint32_t Store::fetched_version(Proc owner) const {
  const auto found = cached_.find(owner);
  return found != cached_.end() ? found->second.fetched_version : 0;
}

void Store::cache(const wire::Record& record) {
  const auto [item, is_new] = cached_[record.owner].keys.try_emplace(std::string(record.key));
  if (is_new || supersedes(record.version, record.has_value, item->second)) {
    item->second = {record.version, record.scope, record.has_value, Bytes::copy_of(record.value)};
  }
}

}  // namespace convene::core
