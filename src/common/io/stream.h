#pragma once

#include <list>

#include "common/io/loop.h"
#include "common/os/fd.h"
#include "common/wire/inbox.h"

namespace convene::io {

// A non-blocking socket or pipe with buffers for partial reads and writes. All that is sent during
// one turn of the loop goes out in one write. Its owner bounds the queue, and SIGPIPE must be
// blocked. Handlers may close or discard the stream, but not destroy it.
class Stream {
 public:
  struct Handlers {
    std::function<void(wire::Inbox&)> on_bytes;  // without it, the stream is never read
    std::function<void(int error)> on_closed;    // 0 for the end of the stream; not after `close`
    Callback on_written;
  };

  // The descriptor must be non-blocking.
  Stream(Loop& loop, Fd fd, Handlers handlers)
      : Stream(loop, std::move(fd), std::move(handlers), false) {}
  virtual ~Stream() = default;

  virtual void send(std::string_view bytes);
  void send(Bytes bytes);
  // `passed` arrives with the first of the bytes.
  void send(std::string_view bytes, std::shared_ptr<const Fd> passed);
  void flush();
  // Reads what is there now, without waiting for the loop.
  void read_pending();
  // Makes one last attempt to write, and stops all callbacks.
  void close();

  bool is_open() const { return open_; }
  int fd() const { return fd_.get(); }
  std::size_t queued() const { return queued_; }
  wire::Inbox& inbox() { return inbox_; }

 protected:
  // For a stream that reads in a way of its own. `on_change` is as for a Watch.
  Stream(Loop& loop, Fd fd, Handlers handlers, bool on_change);
  virtual void on_readable() { read_once(); }
  virtual ssize_t receive(std::span<char> room);
  virtual void stop();
  // Receives, and calls the handlers. False if nothing came.
  virtual bool read_once();

 private:
  struct Chunk {
    std::string owned;
    Bytes shared;
    std::shared_ptr<const Fd> passed;
    std::string_view view() const { return shared.empty() ? owned : shared.view(); }
  };

  static constexpr std::size_t kSmallestRead = 512;

  int write_queue();
  ssize_t write_once();
  void note_queued(std::size_t bytes);

  Fd fd_;
  Handlers handlers_;
  Watch readable_;
  Watch writable_;
  Timer flush_soon_;
  wire::Inbox inbox_;
  std::size_t read_size_ = kSmallestRead;
  std::list<Chunk> queue_;
  std::size_t written_of_first_ = 0;
  std::size_t queued_ = 0;
  bool open_ = true;
};

}  // namespace convene::io
