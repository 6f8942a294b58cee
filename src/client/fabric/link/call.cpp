#include "client/fabric/link/call.h"

#include <numeric>

namespace convene::fabric {
namespace {

bool lies_within(const Buffer& part, const Buffer& whole) {
  const auto offset =
      reinterpret_cast<uintptr_t>(part.data) - reinterpret_cast<uintptr_t>(whole.data);
  return part.size == 0 || (offset <= whole.size && part.size <= whole.size - offset);
}

}  // namespace

void check_sealable(Pieces pieces, const Settings& settings) {
  if (!settings.secret.empty() && !on_host(pieces)) {
    throw Failure(CONVENE_ERR_UNSUPPORTED, "only host memory can be encrypted");
  }
}

void check_message(Pieces pieces, const UcxContext& context, const Settings& settings) {
  if (pieces.size() > CONVENE_MAX_PIECES) {
    throw Failure(CONVENE_ERR_LIMIT, "a message has {} pieces; the most is {}", pieces.size(),
                  CONVENE_MAX_PIECES);
  }
  if (total_size(pieces) > CONVENE_MAX_MESSAGE) {
    throw Failure(CONVENE_ERR_LIMIT, "a message has {} bytes; the most is 1 GiB",
                  total_size(pieces));
  }
  context.check(pieces);
  check_sealable(pieces, settings);
}

void Call::run() {
  const convene_handler_t& handler = *request->handler;
  try {
    const int status = handler.run(reinterpret_cast<convene_call_t*>(this), handler.arg);
    if (status == 0 && reason.empty()) return;
    if (reason.empty()) reason = fmt::format("it returned {}", status);
  } catch (...) {
    reason = current_failure().what();
  }
  failure = Failure(CONVENE_ERR_HANDLER, "function {} failed: {}", request->frame.code, reason);
}

Buffer Call::piece(size_t index) const {
  const std::vector<uint32_t>& sizes = request->frame.pieces;
  if (index >= piece_count()) return {};
  if (sizes.empty()) return request->body;
  return slice(request->body, std::accumulate(sizes.data(), &sizes[index], size_t{0}),
               sizes[index]);
}

void Call::set_reply(Pieces pieces, void (*release)(void*), void* arg) {
  std::shared_ptr<void> owner;
  if (release != nullptr) owner.reset(arg, release);
  check_message(pieces, context, settings);
  const auto in_request = [this](const Buffer& part) { return lies_within(part, request->body); };
  if (release != nullptr || std::all_of(pieces.begin(), pieces.end(), in_request)) {
    reply.assign(pieces.begin(), pieces.end());
  } else if (on_host(pieces)) {
    auto copy = std::make_shared<Block>(Block::copy_of(pieces));
    reply = {copy->buffer()};
    owner = std::move(copy);
  } else {
    throw Failure(CONVENE_ERR_INVALID, "a reply in GPU memory needs a release function");
  }
  reply_owner = std::move(owner);
}

}  // namespace convene::fabric
