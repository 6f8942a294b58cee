#pragma once

#include "client/fabric/ucx/context.h"
#include "client/fabric/wire/message.h"

namespace convene::fabric {

// Throws if there is a secret, and the pieces are not in host memory.
void check_sealable(Pieces pieces, const Settings& settings);
// Throws unless the pieces can be a request or a reply.
void check_message(Pieces pieces, const UcxContext& context, const Settings& settings);

// One request on its way through its handler.
struct Call {
  void run();
  Buffer piece(size_t index) const;
  size_t piece_count() const { return std::max<size_t>(request->frame.pieces.size(), 1); }
  void set_reply(Pieces pieces, void (*release)(void*), void* arg);

  MessagePtr request;
  uint32_t rank;
  std::shared_ptr<void> session;
  const UcxContext& context;
  const Settings& settings;

  std::vector<Buffer> reply;
  std::shared_ptr<void> reply_owner;
  std::string reason;
  std::optional<Failure> failure;
};

}  // namespace convene::fabric
