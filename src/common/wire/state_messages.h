// The bodies of the Answers to Query's topics: what one host knows of a job.
// See docs/internals/daemon.md.
#pragma once

#include "common/wire/rank_messages.h"

namespace convene::wire {

// What a rank has told its daemon.
enum class Contact : std::uint8_t { none, joined, finalized };
// What the kernel says of it.
enum class Activity : std::uint8_t { starting, running, sleeping, blocked, stopped, exited };

struct RankReport {
  Rank rank = 0;
  std::int32_t pid = 0;
  Contact contact = Contact::none;
  // It speaks PMI or PMIx, whose libraries can wait without telling the daemon.
  bool may_hide_waits = false;
  Activity activity = Activity::starting;
  std::int32_t status = 0;  // once it has exited: its code, or 128 + its signal
  Millis cpu_time = 0;      // these two include the processes that it started
  std::uint64_t memory = 0;
  void fields(Fields& f) {
    f("rank", rank)("pid", pid)("contact", contact)("may_hide_waits", may_hide_waits);
    f("activity", activity)("status", status)("cpu_time", cpu_time)("memory", memory);
  }
};

enum class Awaited : std::uint8_t { fence, key, name, spawn };

struct WaitReport {
  Awaited what = Awaited::fence;
  RankSet ranks;  // those of this host that wait
  Millis waited = 0;
  std::vector<Members> members;  // a fence's, or a key's one owner; each with its job's number
  std::uint64_t sequence = 0;    // counts the fences over the same members
  std::string key;               // or the name
  void fields(Fields& f) {
    f("what", what)("ranks", ranks)("waited", waited)("members", members);
    f("sequence", sequence)("key", key);
  }
};

struct RanksReport {
  static constexpr std::string_view kTopic = "ranks";
  Millis sampled_at = 0;  // by this host's monotonic clock
  std::vector<RankReport> ranks;
  std::vector<WaitReport> waits;
  void fields(Fields& f) { f("sampled_at", sampled_at)("ranks", ranks)("waits", waits); }
};

struct KeysQuestion {
  Rank rank = kNoRank;  // or only this one's
  void fields(Fields& f) { f("rank", rank); }
};

struct KeyReport {
  static constexpr std::size_t kValueBytes = 4 * limits::kKiB;
  Rank rank = 0;  // the one that put it
  std::string key;
  Scope scope = Scope::global;
  std::uint64_t size = 0;
  Bytes value;  // its first kValueBytes
  void fields(Fields& f) {
    f("rank", rank)("key", key)("scope", scope)("size", size)("value", value);
  }
};

struct KeysReport {
  static constexpr std::string_view kTopic = "keys";
  static constexpr std::size_t kBytes = 4 * limits::kMiB;  // further keys are only counted
  std::vector<KeyReport> keys;
  std::uint64_t omitted = 0;
  void fields(Fields& f) { f("keys", keys)("omitted", omitted); }
};

struct PeerReport {
  std::int32_t fd = -1;
  JobNumber job = 0;
  Rank rank = kNoRank;
  std::string host;  // of a parent or child
  std::int32_t pid = 0;
  std::string state;  // a PeerState's name, or for a link "parent" or "child"
  std::string authentication;
  std::uint64_t queued = 0;  // bytes that wait to be sent to it
  void fields(Fields& f) {
    f("fd", fd)("job", job)("rank", rank)("host", host)("pid", pid);
    f("state", state)("authentication", authentication)("queued", queued);
  }
};

struct PeersReport {
  static constexpr std::string_view kTopic = "peers";
  std::int32_t pid = 0;  // the daemon's
  std::vector<PeerReport> peers;
  void fields(Fields& f) { f("pid", pid)("peers", peers); }
};

}  // namespace convene::wire
