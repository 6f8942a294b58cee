#include "client/traffic/histogram.h"

#include <algorithm>
#include <cmath>

namespace convene::traffic {
namespace {

constexpr int kSplitBits = 7;

std::uint32_t index_of(std::uint64_t value) {
  const int shift = std::max(static_cast<int>(std::bit_width(value)) - kSplitBits - 1, 0);
  return (shift << kSplitBits) + (value >> shift);
}

Nanos middle_of(std::uint32_t index) {
  const int shift = std::max(static_cast<int>(index >> kSplitBits) - 1, 0);
  const Nanos least = Nanos{index - (shift << kSplitBits)} << shift;
  return least + (Nanos{1} << shift) / 2;
}

}  // namespace

std::uint64_t& Histogram::bucket(std::uint32_t index) {
  if (buckets_.empty()) first_ = index;
  if (index < first_) {
    buckets_.insert(buckets_.begin(), first_ - index, 0);
    first_ = index;
  }
  if (index - first_ >= buckets_.size()) buckets_.resize(index - first_ + 1);
  return buckets_[index - first_];
}

void Histogram::record(Nanos latency) {
  latency = std::max<Nanos>(latency, 0);
  ++bucket(index_of(latency));
  ++count_;
  min_ = std::min(min_, latency);
  max_ = std::max(max_, latency);
}

void Histogram::merge(const Histogram& other) {
  std::uint32_t index = other.first_;
  for (const std::uint64_t samples : other.buckets_) bucket(index++) += samples;
  count_ += other.count_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

Nanos Histogram::percentile(double percent) const {
  // The margin keeps 99.9% of 1,000 from rounding up to the 1,000th.
  const double wanted = std::ceil(static_cast<double>(count_) * percent / 100 * (1 - 1e-14));
  std::uint64_t seen = 0;
  for (std::uint32_t i = 0; i < buckets_.size(); ++i) {
    seen += buckets_[i];
    if (static_cast<double>(seen) >= wanted) return std::clamp(middle_of(first_ + i), min_, max_);
  }
  return max_;
}

}  // namespace convene::traffic
