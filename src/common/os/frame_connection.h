// A client's end of a framed unix socket. It needs no event loop, and takes no lock.
#pragma once

#include <deque>

#include "common/os/fd.h"
#include "common/wire/frame.h"
#include "common/wire/inbox.h"

namespace convene {

// Tries again while the listener's backlog is full, for up to `patience`. Leaves errno set when it
// gives no descriptor.
Fd connect_patiently(const std::string& path, Millis patience);

class FrameConnection {
 public:
  explicit FrameConnection(Fd socket, std::size_t max_frame = limits::kControlFrame)
      : socket_(std::move(socket)), max_frame_(max_frame) {}

  int fd() const { return socket_.get(); }
  // The other side has gone. Frames that it sent before can still be taken.
  bool closed() const { return closed_; }

  // For a caller that polls: none of these waits, or raises SIGPIPE.
  template <class Message>
  void queue(const Message& message, std::uint32_t tag = 0, std::uint32_t sender = 0) {
    wire::append_frame(unsent_, {Message::kKind, sender, tag}, message);
  }
  std::size_t unsent() const { return unsent_.size() - sent_; }
  short poll_events() const;
  void write_some();
  // Whether it read anything.
  bool read_some();
  // A frame that has been read whole. Throws Error for a malformed one.
  std::optional<wire::Frame> next_frame();
  // The oldest descriptor that came with the frames. None if this process had no room for it.
  Fd take_descriptor();

  // Waits until all is written or the other side has gone. It reads meanwhile, so that two full
  // buffers cannot deadlock; next_frame() may therefore have frames afterwards.
  template <class Message>
  void send(const Message& message, std::uint32_t tag = 0, std::uint32_t sender = 0) {
    queue(message, tag, sender);
    flush();
  }
  void flush();
  // Gives nothing if the time runs out or the other side has gone: closed() tells which.
  std::optional<wire::Frame> receive(Millis timeout = kForever);

 private:
  void exchange(Millis timeout);

  Fd socket_;
  std::size_t max_frame_;
  bool closed_ = false;
  std::string unsent_;
  std::size_t sent_ = 0;
  wire::Inbox inbox_;
  std::size_t room_ = 64 * limits::kKiB;
  std::deque<Fd> descriptors_;
};

}  // namespace convene
