// How the files of --ship reach the hosts.
//
// The launcher packs them into one archive and uploads it to the root before it submits the run.
// From there it is pulled: a host that is about to start ranks asks its parent, which asks its own
// if it must. So a spare, or a host that joins later, needs nothing special, and each link carries
// the archive once. On each host the work is done by a side program, convene-ship.
#pragma once

#include <fmt/core.h>

#include "common/wire/tree_messages.h"

namespace convene::wire {

// It is in the name of the copies' folder on every host, before six random characters.
inline std::string tag_of(const Shipment& shipment) {
  return fmt::format("{:08x}", static_cast<std::uint32_t>(shipment.id));
}

// From the launcher, in order. A Reply comes when the piece is on the root's disk. The root keeps
// the archive until this client has gone and no run needs it.
struct ShipUpload {
  static constexpr Kind kKind = 110;
  Shipment shipment;
  std::uint64_t offset = 0;
  Bytes data;
  void fields(Fields& f) { f("shipment", shipment)("offset", offset)("data", data); }
};

// Between neighbours. Links do not keep these frames, since a child asks again on a new link.
// Between a daemon and its convene-ship, the header's sender or tag is the neighbour.

// To the parent: the child has this much, and has room for kWindow more.
struct ShipWant {
  static constexpr Kind kKind = 111;
  static constexpr std::uint64_t kWindow = 2 * limits::kMiB;
  Shipment shipment;
  std::uint64_t offset = 0;
  bool rewinds = false;  // whatever was sent past `offset` may have been lost
  void fields(Fields& f) { f("shipment", shipment)("offset", offset)("rewinds", rewinds); }
};

struct ShipPiece {
  static constexpr Kind kKind = 112;
  std::uint64_t id = 0;
  std::uint64_t offset = 0;
  Bytes data;
  void fields(Fields& f) { f("id", id)("offset", offset)("data", data); }
};

// To a child: no more pieces will come.
struct ShipFailed {
  static constexpr Kind kKind = 113;
  std::uint64_t id = 0;  // 0: of any archive
  std::string problem;
  void fields(Fields& f) { f("id", id)("problem", problem); }
};

constexpr bool is_between_shippers(Kind kind) {
  return kind >= ShipWant::kKind && kind <= ShipFailed::kKind;
}

// From the root to every host: nothing needs the archive or its copies any more.
struct ShipRelease {
  static constexpr Kind kKind = 114;
  std::uint64_t id = 0;
  void fields(Fields& f) { f("id", id); }
};

// Between a daemon and its convene-ship.

// The first frame.
struct ShipSetup {
  static constexpr Kind kKind = 115;
  std::string host;
  bool is_root = false;
  bool has_children = false;  // a leaf never gets any
  void fields(Fields& f) { f("host", host)("is_root", is_root)("has_children", has_children); }
};

// The link to the parent is a new one.
struct ShipRelinked {
  static constexpr Kind kKind = 116;
  void fields(Fields&) {}
};

// A job needs the copies. The answer's text is their folder.
struct ShipUnpack {
  static constexpr Kind kKind = 117;
  JobNumber job = 0;
  Shipment shipment;
  void fields(Fields& f) { f("job", job)("shipment", shipment); }
};

// A job's ranks have gone. The answer's text says where their files are kept, if that is news.
struct ShipSurvey {
  static constexpr Kind kKind = 118;
  JobNumber job = 0;
  std::uint64_t id = 0;
  void fields(Fields& f) { f("job", job)("id", id); }
};

struct ShipAnswer {
  static constexpr Kind kKind = 119;
  JobNumber job = 0;
  std::string text;
  std::string problem;
  void fields(Fields& f) { f("job", job)("text", text)("problem", problem); }
};

}  // namespace convene::wire
