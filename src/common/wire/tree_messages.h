// What daemons say to each other. A header's sender is the host of origin and its tag is the
// destination, except that a number stands in place of the root: see daemon/core/links.h. Messages
// about a whole job are addressed to each child that has ranks of it.
#pragma once

#include "common/wire/control_messages.h"

namespace convene::wire {

// Between a child and its parent, as their link opens.

// A daemon's place in the tree.
struct Place {
  HostIndex host = 0;
  HostIndex end = 0;  // one past the last host below it
  HostIndex parent = 0;
  std::uint32_t life = 0;  // tells this daemon from those that the host had before
  void fields(Fields& f) { f("host", host)("end", end)("parent", parent)("life", life); }
};

// Where a daemon listens. A child tells its parent, and in place of a Welcome it means: ask this
// daemon, which is nearer. Without a port it means: ask again in a moment.
struct Redirect {
  static constexpr Kind kKind = 66;
  std::uint16_t port = 0;
  std::vector<std::string> addresses;
  void fields(Fields& f) { f("port", port)("addresses", addresses); }
};

struct Hello {
  static constexpr Kind kKind = 64;
  HostIndex host = 0;  // 0 if the child knows only its name
  std::string name;
  Place former;         // if it has lost its link; else its host is 0
  std::string version;  // a tree takes only daemons that were built from the same sources
  void fields(Fields& f) { f("host", host)("name", name)("former", former)("version", version); }
};

// A daemon that comes back gets only its place.
struct Welcome {
  static constexpr Kind kKind = 65;
  Place place;
  std::string tree_id;
  TreeSpec tree;
  Redirect root;  // none from the root itself
  void fields(Fields& f) { f("place", place)("tree_id", tree_id)("tree", tree)("root", root); }
};

// Between neighbours.

// So many of the frames that have come on this connection need not be kept any longer.
struct Ack {
  static constexpr Kind kKind = 67;
  std::uint64_t count = 0;
  void fields(Fields& f) { f("count", count); }
};

// To the children: nothing has come from above for so long that the root may have given them up.
struct Isolated {
  static constexpr Kind kKind = 68;
  bool is_so = false;
  void fields(Fields& f) { f("is_so", is_so); }
};

// The root sends it back, which shows that the way between the two is open.
struct Probe {
  static constexpr Kind kKind = 69;
  Millis sent_at = 0;
  void fields(Fields& f) { f("sent_at", sent_at); }
};

// To the root.

struct HostUp {
  static constexpr Kind kKind = 70;
  std::uint32_t cpus = 0;
  void fields(Fields& f) { f("cpus", cpus); }
};

// The first of the hosts failed, and the others lie behind it. The root passes this on to every
// host that has a job.
struct HostsLost {
  static constexpr Kind kKind = 71;
  HostSet hosts;
  std::string message;
  bool from_root = false;
  void fields(Fields& f) { f("hosts", hosts)("message", message)("from_root", from_root); }
};

struct Prepared {
  static constexpr Kind kKind = 72;
  JobNumber job = 0;
  std::string address;
  std::uint16_t port = 0;
  void fields(Fields& f) { f("job", job)("address", address)("port", port); }
};

// What has happened to a host's ranks since its last report.
struct Progress {
  static constexpr Kind kKind = 73;
  JobNumber job = 0;
  bool started = false;  // every rank here has been started
  bool ending = false;   // they have been told to end
  bool done = false;     // they have gone, and all their output has been sent
  bool waited = false;   // one of them has waited for another rank
  RankSet joined;
  RankSet in_library;  // the present state: between an MPI library's init and its finalize
  std::vector<RankExit> exits;
  RankSet unfinalized;           // among the exits
  std::string if_nobody_joined;  // with `done`: why an MPI library may not have found convene
  void fields(Fields& f) {
    f("job", job)("started", started)("ending", ending)("done", done)("waited", waited);
    f("joined", joined)("in_library", in_library)("exits", exits)("unfinalized", unfinalized);
    f("if_nobody_joined", if_nobody_joined);
  }
};

// A cause that only the sending host can understand. The root adds the host's name.
struct Trouble {
  static constexpr Kind kKind = 74;
  Cause cause;
  void fields(Fields& f) { f("cause", cause); }
};

// Ranks wait for one that has gone.
struct Stranded {
  static constexpr Kind kKind = 75;
  JobNumber job = 0;
  RankSet waiting;
  std::string where;  // "in a fence"
  JobNumber gone_job = 0;
  Rank gone_rank = 0;
  void fields(Fields& f) {
    f("job", job)("waiting", waiting)("where", where)("gone_job", gone_job)("gone_rank", gone_rank);
  }
};

// A rank's Publish, Lookup, Unpublish, Spawn or DescribeJob.
struct Ask {
  static constexpr Kind kKind = 76;
  std::uint64_t wait = 0;
  JobNumber job = 0;
  Rank rank = 0;
  Kind kind = 0;
  Bytes payload;
  void fields(Fields& f) {
    f("wait", wait)("job", job)("rank", rank)("kind", kind)("payload", payload);
  }
};

// Names a control connection throughout the tree: its host, and its serial number there.
using ClientId = std::uint64_t;
inline constexpr ClientId kNoClient = 0;
constexpr ClientId client_id(HostIndex host, std::uint32_t serial) {
  return ClientId{host} << 32 | serial;
}
constexpr HostIndex host_of_client(ClientId client) {
  return static_cast<HostIndex>(client >> 32);
}
constexpr std::uint32_t serial_of_client(ClientId client) {
  return static_cast<std::uint32_t>(client);
}

// Each host's recorder has the same serial number, so the root can address it before it runs.
inline constexpr std::uint32_t kRecorderSerial = UINT32_MAX;

// A frame on a control connection.
template <Kind kind_of_envelope>
struct ClientFrame {
  static constexpr Kind kKind = kind_of_envelope;
  ClientId client = kNoClient;
  Kind kind = 0;  // from a client, kRefusalKind means that it has gone
  std::uint32_t tag = 0;
  Bytes payload;
  void fields(Fields& f) { f("client", client)("kind", kind)("tag", tag)("payload", payload); }
};
using FromClient = ClientFrame<77>;

// From the root.

using ToClient = ClientFrame<80>;

// Asks rank 0's host for an address and a free port.
struct Prepare {
  static constexpr Kind kKind = 81;
  JobNumber job = 0;
  void fields(Fields& f) { f("job", job); }
};

struct Launch {
  static constexpr Kind kKind = 82;
  JobSpec spec;
  void fields(Fields& f) { f("spec", spec); }
};

struct SignalRanks {
  static constexpr Kind kKind = 83;
  JobNumber job = 0;
  std::int32_t signal = 0;
  bool ending = false;  // SIGKILL follows after the grace period
  void fields(Fields& f) { f("job", job)("signal", signal)("ending", ending); }
};

struct Gone {
  static constexpr Kind kKind = 84;
  JobNumber job = 0;
  RankSet ranks;
  RankSet dead;  // those that failed or did not finalize
  void fields(Fields& f) { f("job", job)("ranks", ranks)("dead", dead); }
};

struct Forget {
  static constexpr Kind kKind = 85;
  JobNumber job = 0;
  void fields(Fields& f) { f("job", job); }
};

struct Told {
  static constexpr Kind kKind = 86;
  std::uint64_t wait = 0;
  Reply reply;
  void fields(Fields& f) { f("wait", wait)("reply", reply); }
};

// Start the daemons of these hosts, which are lost or new. Each becomes a leaf.
struct Revive {
  static constexpr Kind kKind = 88;
  HostSet hosts;
  std::vector<Host> added;  // the last of `hosts`, for every daemon's table
  std::uint32_t life =
      0;  // tells these daemons from the hosts' earlier ones; the root's node sets it
  void fields(Fields& f) { f("hosts", hosts)("added", added)("life", life); }
};

// To an idle host: its daemon is to exit.
struct Leave {
  static constexpr Kind kKind = 89;
  void fields(Fields&) {}
};

// Ranks have failed or been lost. It goes to every host that has a job, while any job uses ULFM.
struct Died {
  static constexpr Kind kKind = 79;
  JobNumber job = 0;
  RankSet ranks;
  void fields(Fields& f) { f("job", job)("ranks", ranks); }
};

struct Shutdown {
  static constexpr Kind kKind = 87;
  HostSet silent;  // hosts not to wait for
  void fields(Fields& f) { f("silent", silent); }
};

// Among daemons.

// A rank that a fence or a get needed in vain.
struct Absentee {
  JobNumber job = 0;  // 0: there is none
  Rank rank = 0;
  bool dead = false;
  void fields(Fields& f) { f("job", job)("rank", rank)("dead", dead); }
};

// To the parent: every member below has entered. It is sent again on each new link until its
// FenceDone has come.
struct FenceReady {
  static constexpr Kind kKind = 90;
  std::vector<Members> members;
  std::uint32_t sequence = 0;  // among the fences over these members, from 1
  Bytes records;
  void fields(Fields& f) { f("members", members)("sequence", sequence)("records", records); }
};

// The payload, which may be large, passes down the whole tree unchanged.
struct FenceDone {
  static constexpr Kind kKind = 91;
  std::vector<Members> members;
  std::uint32_t sequence = 0;
  Absentee absentee;
  Bytes segment;
  void fields(Fields& f) {
    f("members", members)("sequence", sequence)("absentee", absentee)("segment", segment);
  }
};

// Goes up until a daemon knows the target's host. It is answered once the target has put
// something newer than `known_version`, or has gone.
struct Fetch {
  static constexpr Kind kKind = 92;
  JobNumber for_job = 0;
  JobNumber job = 0;
  Rank rank = 0;
  std::uint32_t known_version = 0;
  std::string key;  // one that is waited for
  void fields(Fields& f) {
    f("for_job", for_job)("job", job)("rank", rank)("known_version", known_version)("key", key);
  }
};

struct Fetched {
  static constexpr Kind kKind = 93;
  JobNumber for_job = 0;
  JobNumber job = 0;
  Rank rank = 0;
  Bytes records;
  Status outlook = Status::ok;  // for any other key: not_found or rank_gone if none can come
  void fields(Fields& f) {
    f("for_job", for_job)("job", job)("rank", rank)("records", records)("outlook", outlook);
  }
};

}  // namespace convene::wire
