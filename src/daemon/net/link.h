#pragma once

#include "common/io/stream.h"
#include "common/wire/rank_messages.h"
#include "daemon/net/cipher.h"

namespace convene::net {

// An authenticated, encrypted connection between two daemons, which carries frames.
// Handlers may close or discard the link, but not destroy it.
class Link {
 public:
  struct Handlers {
    std::function<void(const wire::Frame&)> on_frame;
    std::function<void(const std::string& why)> on_closed;  // not after `close`
    io::Callback on_established;
    // Before `on_closed`. A parent that has this handler lets the child know as well.
    io::Callback on_other_secret;
  };

  Link(io::Loop& loop, Fd socket, Cipher::Side side, const std::string& secret, Handlers handlers);

  // These take effect once the handler that is running has returned. Until frames are handled
  // again, they are held.
  void hand_over(Handlers handlers);
  void hold_frames() { holding_ = true; }

  void send(const wire::Frame& frame);
  template <class Message>
  void send(const Message& message) {
    send(wire::Frame{{Message::kKind}, Bytes(wire::encode(message))});
  }
  void close();
  void close_with(const wire::Reply& reason);

  // Keeps TCP from giving up, or from retrying too seldom, during a cut that the tree would
  // survive.
  void outlast_cuts_of(Millis dead_after);
  // Call at each heartbeat. Gives the number of them since anything last came.
  std::uint32_t beat(Millis dead_after);

  bool is_established() const { return cipher_.is_established(); }
  int fd() const { return stream_.fd(); }
  std::size_t queued() const { return stream_.queued() + unsealed_.size(); }

 private:
  void on_bytes(wire::Inbox& received);
  void on_stream_closed(int error);
  void deliver_frames();
  void seal();
  void end(const std::string& why);

  Cipher cipher_;
  Handlers handlers_;
  std::optional<Handlers> next_handlers_;
  io::Stream stream_;
  io::Timer seal_soon_;
  io::Timer deliver_soon_;
  wire::Inbox plain_;
  std::string unsealed_;
  std::uint32_t silent_beats_ = 0;
  bool holding_ = false;
  bool is_closed_ = false;  // from this end
};

// Closes a link, if there is one, and destroys it once the running callback has returned.
void dismiss(io::Loop& loop, std::shared_ptr<Link> link);

}  // namespace convene::net
