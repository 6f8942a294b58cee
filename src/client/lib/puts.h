// What this process has put. Limits are checked here, so that the put that breaks one is the call
// that fails.
#pragma once

#include <deque>
#include <map>

#include "common/wire/job.h"

namespace convene::client {

class Puts {
 public:
  // Entries in one frame, which leaves most of limits::kRankItems for a fence's members.
  static constexpr std::size_t kBatchEntries = 4096;

  void set_quota(std::uint64_t bytes) { quota_ = bytes; }
  void add(Scope scope, std::string_view key, std::string_view value);

  bool has_unsent() const { return !unsent_.empty(); }
  // The oldest unsent entries: as many as one frame can carry.
  std::vector<wire::Entry> take_batch();
  void drop_unsent();

  // Counts the puts so far.
  std::uint64_t serial() const { return serial_; }
  // The puts up to `serial` went through a fence, so others know of them at least as well.
  void settle(std::uint64_t serial) { settled_ = std::max(settled_, serial); }
  const wire::Entry* find_unsettled(std::string_view key) const;

 private:
  struct Own {
    wire::Entry entry;
    std::uint64_t serial = 0;
    bool unsent = false;
  };

  std::map<std::string, Own, std::less<>> by_key_;
  std::deque<Own*> unsent_;
  std::uint64_t quota_ = limits::kJobData;
  std::uint64_t used_ = 0;
  std::uint64_t serial_ = 0;
  std::uint64_t settled_ = 0;
};

}  // namespace convene::client
