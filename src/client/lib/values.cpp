#include "client/lib/values.h"

#include "common/os/mapping.h"

namespace convene::client {
namespace {

// Older segments are dropped; the daemon still knows what they held.
constexpr std::size_t kSearchedSegments = 32;
// Past this many, values are lent as copies, so that a process never runs out of mappings.
constexpr std::size_t kPinnedSegments = 256;

}  // namespace

std::string_view Values::lend(std::string_view value) {
  const auto found = copies_.find(value);
  return found != copies_.end() ? *found : *copies_.emplace(value).first;
}

std::string_view Values::lend_from(Mapped& segment, std::string_view value) {
  if (!segment.pinned && pinned_.size() < kPinnedSegments) {
    pinned_.push_back(segment.memory);
    segment.pinned = true;
  }
  return segment.pinned ? value : lend(value);
}

std::optional<Values::Found> Values::find(Proc owner, std::string_view key) {
  // Fences that overlap can end out of order, so the version decides, not the segment's age.
  std::optional<wire::Record> newest;
  Mapped* holder = nullptr;
  for (Mapped& segment : searched_) {
    const auto record = segment.table.find(owner, key);
    if (!record || (newest && std::pair(record->version, record->has_value) <=
                                  std::pair(newest->version, newest->has_value))) {
      continue;
    }
    newest = record;
    holder = &segment;
  }
  if (newest && newest->has_value) return Found{newest->scope, lend_from(*holder, newest->value)};

  const auto of_rank = fetched_.find(owner.rank);
  if (of_rank == fetched_.end()) return std::nullopt;
  const auto found = of_rank->second.find(key);
  if (found == of_rank->second.end()) return std::nullopt;
  return Found{Scope::global, found->second};  // the daemon has checked the scope
}

void Values::remember_fetched(Rank rank, std::string key, std::string_view lent) {
  fetched_[rank][std::move(key)] = lent;
}

void Values::forget_fetched() {
  fetched_.clear();
  ++epoch_;
}

void Values::add_segment(const Fd& file, std::size_t size) {
  const std::optional<Bytes> memory = map_file(file.get(), size);
  // Without it, the older segments may be wrong; the daemon can answer for all of them.
  if (!memory) return forget_segments();
  searched_.push_front({*memory, wire::Segment(memory->view())});
  if (searched_.size() > kSearchedSegments) searched_.pop_back();
}

void Values::forget_segments() {
  searched_.clear();
}

}  // namespace convene::client
