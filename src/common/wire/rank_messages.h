// What a rank says to its daemon, over the socket in CONVENE_SOCKET. See docs/internals/wire.md.
//
// Each request gets exactly one reply, with the request's kind and tag, in any order; so a
// non-blocking fence or get is the same message as a blocking one. A malformed frame gets a Reply
// of kind kRefusalKind, and the connection is closed.
#pragma once

#include "common/wire/frame.h"
#include "common/wire/job.h"

namespace convene::wire {

inline constexpr Kind kRefusalKind = 0;

enum class Role : std::uint8_t {
  rank,
  control,  // the launcher and the other commands: see control_messages.h
  proxy,    // speaks for all of a job's ranks on this host; a header's sender says for which
};

// The first frame on every connection.
struct Ident {
  static constexpr Kind kKind = kIdentKind;
  std::uint32_t version = kVersion;  // the newest that the client speaks
  Role role = Role::rank;
  std::string job;  // CONVENE_JOB
  Rank rank = 0;    // CONVENE_RANK
  void fields(Fields& f) { f("version", version)("role", role)("job", job)("rank", rank); }
};

struct IdentReply {
  Status status = Status::ok;
  std::string message;
  std::uint32_t version = kVersion;  // the one that both will speak
  std::string tree;
  HostIndex host = 0;
  JobNumber job = 0;
  std::uint32_t size = 0;
  RankSet local_ranks;
  std::uint64_t quota = 0;  // bytes that each rank may put
  bool ulfm = false;        // the job's MPI library is to go on when ranks die
  void fields(Fields& f) {
    f("status", status)("message", message)("version", version)("tree", tree)("host", host);
    f("job", job)("size", size)("local_ranks", local_ranks)("quota", quota)("ulfm", ulfm);
  }
};

struct Reply {
  Status status = Status::ok;
  std::string message;  // says more about a failure
  Bytes value;
  // A fence's reply: if not 0, a sealed memfd of this size comes with the frame's first byte.
  std::uint64_t segment_size = 0;
  bool failed() const { return status != Status::ok; }
  void fields(Fields& f) {
    f("status", status)("message", message)("value", value)("segment_size", segment_size);
  }
};

// The last frame on a connection that is being closed. `culprit` is the frame at fault, if any.
inline std::string refusal_frame(Status status, std::string why, const Header& culprit = {}) {
  return reply_frame({kRefusalKind, culprit.sender, culprit.tag}, Reply{status, std::move(why)});
}

// Puts and commits all of the entries, or none.
struct Put {
  static constexpr Kind kKind = 2;
  std::vector<Entry> entries;
  void fields(Fields& f) { f("entries", entries); }
};

struct Members {
  JobNumber job = 0;  // 0: the sender's
  RankSet ranks;
  bool operator==(const Members&) const = default;
  bool operator<(const Members& other) const {
    return job != other.job ? job < other.job : ranks < other.ranks;
  }
  void fields(Fields& f) { f("job", job)("ranks", ranks); }
};

// Any fence may bring a segment: without `collect` it only marks the keys that were put again.
struct Fence {
  static constexpr Kind kKind = 3;
  std::vector<Members> members;  // none: the whole job
  bool collect = false;
  std::vector<Entry> entries;  // put first; if they are refused the fence is not entered
  void fields(Fields& f) { f("members", members)("collect", collect)("entries", entries); }
};

struct Get {
  static constexpr Kind kKind = 4;
  // Nobody puts a key that starts with this. libconvene-fabric asks for one, a second at a time, so
  // that `convene why` sees it wait for the region whose name follows.
  static constexpr std::string_view kRegionPrefix = "fabric-region:";
  JobNumber job = 0;  // 0: the sender's
  Rank rank = 0;
  std::string key;
  Millis timeout = kForever;
  Millis waited = 0;  // for the same thing, before this request
  void fields(Fields& f) {
    f("job", job)("rank", rank)("key", key)("timeout", timeout)("waited", waited);
  }
};

// The value is text. Of any rank: "job", "parent_job", "size", "universe_size", "node_count",
// "program_count", "process_map", "host", "node_rank", "local_rank", "local_size", "local_peers"
// (such as "0-3") and "appnum". Of a rank on the same host: "cpus" and "locality".
struct Attribute {
  static constexpr Kind kKind = 5;
  Rank rank = 0;
  std::string name;
  void fields(Fields& f) { f("rank", rank)("name", name); }
};

// The reply comes once the job is ending.
struct Abort {
  static constexpr Kind kKind = 6;
  std::int32_t code = 1;
  std::string message;
  void fields(Fields& f) { f("code", code)("message", message); }
};

struct Finalize {
  static constexpr Kind kKind = 7;
  void fields(Fields&) {}
};

// The value is text, such as "1,3-5".
struct DeadRanks {
  static constexpr Kind kKind = 8;
  std::uint32_t at_least = 0;  // the reply waits until so many have died
  void fields(Fields& f) { f("at_least", at_least); }
};

struct Publish {
  static constexpr Kind kKind = 9;
  std::string name;
  Bytes value;
  bool until_read = false;  // the first lookup takes it away
  void fields(Fields& f) { f("name", name)("value", value)("until_read", until_read); }
};

struct Lookup {
  static constexpr Kind kKind = 10;
  std::string name;
  Millis timeout = 0;  // 0: a missing name is not_found at once
  void fields(Fields& f) { f("name", name)("timeout", timeout); }
};

struct Unpublish {
  static constexpr Kind kKind = 11;
  std::string name;
  void fields(Fields& f) { f("name", name); }
};

// The reply comes when the new job's ranks run, and its value is that job's id.
struct Spawn {
  static constexpr Kind kKind = 12;
  std::vector<Program> programs;
  std::vector<Entry> preput;
  std::uint32_t ranks_per_host = 0;  // these three are as in JobSpec
  bool round_robin = false;
  BindingPolicy binding;
  void fields(Fields& f) {
    f("programs", programs)("preput", preput)("ranks_per_host", ranks_per_host);
    f("round_robin", round_robin)("binding", binding);
  }
};

// The value is an encoded JobMap. It works for any job of the tree that has not ended.
struct DescribeJob {
  static constexpr Kind kKind = 13;
  JobNumber job = 0;  // 0: the sender's
  void fields(Fields& f) { f("job", job); }
};

struct JobMap {
  JobNumber job = 0;
  JobNumber parent = 0;
  Rank parent_rank = 0;
  Placement placement;                  // by host index
  std::vector<std::string> node_names;  // in the order of placement.nodes()
  std::vector<std::uint32_t> program_sizes;
  std::uint32_t universe_size = 0;
  void fields(Fields& f) {
    f("job", job)("parent", parent)("parent_rank", parent_rank)("placement", placement);
    f("node_names", node_names)("program_sizes", program_sizes)("universe_size", universe_size);
  }
};

// From a proxy: the sender has connected to it.
struct Join {
  static constexpr Kind kKind = 14;
  void fields(Fields&) {}
};

// To a proxy, unasked and with tag 0: a get waits for this key of a rank that it speaks for.
struct Wanted {
  static constexpr Kind kKind = 15;
  static constexpr std::string_view kKeyPrefix = "pmix.";  // a proxy hears of no other keys
  Rank rank = 0;
  std::string key;
  void fields(Fields& f) { f("rank", rank)("key", key); }
};

// From a proxy: text that the sender's library wants on that rank's standard error.
struct Log {
  static constexpr Kind kKind = 16;
  std::string text;
  void fields(Fields& f) { f("text", text); }
};

// From a proxy, once: it can serve the ranks.
struct Ready {
  static constexpr Kind kKind = 17;
  std::string store;  // the directory of libpmix's shared-memory store, if it has one
  void fields(Fields& f) { f("store", store); }
};

// From a proxy: it cannot go on, so the job must end.
struct GiveUp {
  static constexpr Kind kKind = 18;
  std::string reason;
  void fields(Fields& f) { f("reason", reason); }
};

// To the proxy of a job that uses ULFM, unasked and with tag 0: these ranks, of any job of the
// tree, have died. A rank may be named more than once.
struct DeathNotice {
  static constexpr Kind kKind = 19;
  JobNumber job = 0;
  RankSet ranks;
  void fields(Fields& f) { f("job", job)("ranks", ranks); }
};

}  // namespace convene::wire
