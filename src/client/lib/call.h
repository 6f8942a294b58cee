#pragma once

#include <functional>
#include <memory>

#include "common/os/fd.h"
#include "common/wire/rank_messages.h"

namespace convene::client {

// One request, and in time its outcome.
struct Call {
  bool done = false;
  Status status = Status::ok;
  std::string message;
  std::string_view value;  // lent
  bool watched = false;    // its end makes convene_fd() readable
  // Runs when the reply is read, whichever thread reads it and even if none waits any more.
  std::function<void(Call&, const wire::Reply&, Fd segment)> on_reply;
};

using CallPtr = std::shared_ptr<Call>;

}  // namespace convene::client
