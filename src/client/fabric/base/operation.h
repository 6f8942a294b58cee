#pragma once

#include <list>
#include <optional>
#include <vector>

#include "client/fabric/base/buffer.h"
#include "client/fabric/base/completion.h"
#include "client/fabric/base/failure.h"

namespace convene::fabric {

enum class Verb { kPut, kGet, kFetchAdd, kCompareSwap, kMeasure, kCall, kSend, kPing, kRevoke };

class WorkerPool;
struct Operation;
using OperationPtr = std::shared_ptr<Operation>;

struct Operation : Completion {
  Operation(Verb what, convene_peer_t whom) : verb(what), peer(whom) {}
  bool is_remote_memory() const { return verb <= Verb::kMeasure; }
  void carry(Pieces data) {
    pieces.assign(data.begin(), data.end());
    size = total_size(data);
  }

  // What to do.
  Verb verb;
  convene_peer_t peer;
  std::vector<Buffer> pieces;
  size_t size = 0;
  std::string region;
  uint64_t offset = 0, operand = 0, expected = 0;
  uint64_t* result = nullptr;
  uint32_t code = 0;  // the function, or the region to revoke
  Nanos submitted = 0, deadline = kNever;

  // The worker's notes. An operation finishes when it is settled and UCX holds none of its memory.
  bool queued = false;  // counts against the queue's depth
  bool settled = false;
  unsigned holds = 0;
  std::list<OperationPtr>::iterator position;

  // The outcome.
  std::optional<Failure> failure;
  Block reply;

  WorkerPool* pool = nullptr;  // valid until the operation is done
  OperationPtr handle;         // the C caller's reference
};

inline OperationPtr make_ping(convene_peer_t peer, int milliseconds) {
  auto op = std::make_shared<Operation>(Verb::kPing, peer);
  op->deadline = deadline_after(milliseconds);
  return op;
}

}  // namespace convene::fabric
