#pragma once

#include <atomic>

#include "client/fabric/wire/frame.h"

namespace convene::fabric {

// A whole message, or one that is being put together.
struct Message {
  explicit Message(Frame header) : frame(std::move(header)) {}
  Message(const Message&) = delete;
  ~Message() {
    if (from_allocator && handler->release) handler->release(&body, handler->arg);
    if (budget) *budget -= frame.total;
  }
  std::string_view text() const { return view_of(body); }

  Frame frame;
  Buffer body{};
  Block storage;                               // behind `body`, unless the handler's allocator is
  const convene_handler_t* handler = nullptr;  // of a call
  bool from_allocator = false;
  std::atomic<size_t>* budget = nullptr;  // what the body is counted in
  size_t received = 0;
};

using MessagePtr = std::shared_ptr<Message>;

}  // namespace convene::fabric
