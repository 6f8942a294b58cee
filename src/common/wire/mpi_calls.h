// The MPI call that a rank is in, as the library of --watch has recorded it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/wire/codec.h"

namespace convene::wire {

// One thing that a call waits for. Peers and roots are ranks of the job, not of the communicator.
struct MpiOperation {
  enum class Kind : std::uint8_t { unknown, send, receive, collective, finalize };
  static constexpr std::int32_t kAny = -1;  // MPI_ANY_SOURCE and MPI_ANY_TAG
  static constexpr std::int32_t kUnknownPeer = -2;

  Kind kind = Kind::unknown;
  std::uint64_t communicator = 0;    // its id, or 0 if it is not known
  std::int32_t peer = kUnknownPeer;  // or the root of a collective
  std::int32_t tag = 0;
  std::uint32_t number = 0;  // of a collective: 1 for the first on its communicator
  std::string function;      // of a collective
  bool operator==(const MpiOperation&) const = default;
  void fields(Fields& f) {
    f("kind", kind)("communicator", communicator)("peer", peer)("tag", tag);
    f("number", number)("function", function);
  }
};

// Evenly spaced ranks. The column of a large grid would be thousands of ranges in a RankSet.
struct RankRun {
  std::int32_t first = 0;
  std::int32_t stride = 1;
  std::uint32_t count = 0;
  void fields(Fields& f) { f("first", first)("stride", stride)("count", count); }
};

struct MpiCommunicator {
  std::uint64_t id = 0;  // the same on all members
  std::string name;
  std::vector<RankRun> members;  // empty if they are not known
  void fields(Fields& f) { f("id", id)("name", name)("members", members); }
};

struct MpiCall {
  Rank rank = 0;
  std::string function;  // "MPI_Recv"
  // Some of a call's operations may be complete, which only the MPI library knows.
  std::vector<MpiOperation> operations;
  // The latest sends, receives and collectives, newest first. A small send or broadcast returns at
  // once, so a wrong one is usually over by the time that another rank hangs for it.
  std::vector<MpiOperation> recent;
  std::vector<MpiCommunicator> communicators;
  bool has_free_thread = false;  // another thread that has used MPI is outside it
  void fields(Fields& f) {
    f("rank", rank)("function", function)("operations", operations)("recent", recent);
    f("communicators", communicators)("has_free_thread", has_free_thread);
  }
};

}  // namespace convene::wire
