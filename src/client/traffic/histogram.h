#pragma once

#include "client/traffic/plan.h"

namespace convene::traffic {

// Latencies in buckets that split each power of two 128 ways. A percentile is within 0.4% of the
// exact one, and merging loses nothing.
class Histogram {
 public:
  void record(Nanos latency);
  void merge(const Histogram& other);

  std::uint64_t count() const { return count_; }
  // These give 0 while it is empty. The extremes are exact.
  Nanos min() const { return count_ == 0 ? 0 : min_; }
  Nanos max() const { return max_; }
  // The smallest latency that `percent` of the samples do not exceed.
  Nanos percentile(double percent) const;

  void fields(wire::Fields& f) {
    f("first", first_)("buckets", buckets_)("count", count_)("min", min_)("max", max_);
  }

 private:
  std::uint64_t& bucket(std::uint32_t index);

  std::uint32_t first_ = 0;  // the index of buckets_[0]
  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  Nanos min_ = kNever;
  Nanos max_ = 0;
};

}  // namespace convene::traffic
