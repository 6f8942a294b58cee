#include "client/lib/puts.h"

#include "client/lib/failure.h"

namespace convene::client {
namespace {

constexpr std::size_t kBatchBytes = limits::kValue + limits::kMiB;

std::uint64_t cost_of(std::string_view key, std::string_view value) {
  return key.size() + value.size() + limits::kEntryOverhead;
}

}  // namespace

void Puts::add(Scope scope, std::string_view key, std::string_view value) {
  if (value.size() > limits::kValue) {
    refuse(Status::limit, "a value of {} bytes is past the limit of {}", value.size(),
           limits::kValue);
  }
  auto found = by_key_.find(key);
  const bool is_new = found == by_key_.end();
  const std::uint64_t replaced = is_new ? 0 : cost_of(key, found->second.entry.value.view());
  const std::uint64_t used = used_ - replaced + cost_of(key, value);
  if (used > quota_) {
    refuse(Status::limit, "this rank's data would take {} bytes, past its quota of {}", used,
           quota_);
  }
  wire::Entry entry{scope, std::string(key), Bytes::copy_of(value)};
  if (is_new) found = by_key_.emplace(key, Own{}).first;
  Own& own = found->second;
  if (!own.unsent) unsent_.push_back(&own);
  own = {std::move(entry), ++serial_, true};
  used_ = used;
}

std::vector<wire::Entry> Puts::take_batch() {
  std::vector<wire::Entry> batch;
  std::size_t bytes = 0;
  while (has_unsent() && batch.size() < kBatchEntries) {
    Own& own = *unsent_.front();
    bytes += cost_of(own.entry.key, own.entry.value.view());
    if (bytes > kBatchBytes) break;
    batch.push_back(own.entry);
    own.unsent = false;
    unsent_.pop_front();
  }
  return batch;
}

void Puts::drop_unsent() {
  for (Own* own : unsent_) own->unsent = false;
  unsent_.clear();
}

const wire::Entry* Puts::find_unsettled(std::string_view key) const {
  const auto found = by_key_.find(key);
  return found != by_key_.end() && found->second.serial > settled_ ? &found->second.entry : nullptr;
}

}  // namespace convene::client
