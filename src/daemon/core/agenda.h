#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "common/base/ids.h"

namespace convene::core {

inline constexpr Millis kNever = INT64_MAX;

// Things to do at given times, each named by a key.
template <class Key>
class Agenda {
 public:
  // An earlier time that is already set stands.
  void set(const Key& key, Millis when) {
    const auto found = times_.find(key);
    if (found != times_.end() && found->second <= when) return;
    cancel(key);
    times_.emplace(key, when);
    order_.emplace(when, key);
  }

  void cancel(const Key& key) {
    if (auto entry = times_.extract(key)) order_.erase({entry.mapped(), key});
  }

  Millis next() const { return order_.empty() ? kNever : order_.begin()->first; }

  std::optional<Key> take_due(Millis now) {
    if (next() > now) return std::nullopt;
    const Key key = order_.begin()->second;
    cancel(key);
    return key;
  }

 private:
  std::map<Key, Millis> times_;
  std::set<std::pair<Millis, Key>> order_;
};

}  // namespace convene::core
