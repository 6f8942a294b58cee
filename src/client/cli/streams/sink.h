// Where a job's output ends up.
#pragma once

#include <atomic>
#include <map>
#include <span>

#include "common/base/error.h"
#include "common/os/fd.h"
#include "common/wire/control_messages.h"

namespace convene {

enum class FileAction : std::uint8_t { append, replace, remove };

struct Piece {
  Bytes data;
  wire::Stream stream = wire::Stream::out;
  wire::OutputTaken credit;  // to give back once it is written
  std::string file;          // for a FileSink
  FileAction action = FileAction::append;
};

// Whoever read the output has gone, as `head` does.
class ReaderGone : public Error {
 public:
  using Error::Error;
};

// A sink may block for as long as it likes, and throws Error if it cannot write.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void write(std::span<const Piece> pieces) = 0;
  virtual void finish() {}

  // The rest is shared with the thread that watches a slow write.
  // A number that changes when the reader takes bytes that have already been written.
  virtual int unread() const { return 0; }
  // In all. During a write(), a signal to its thread brings this up to date.
  std::atomic<std::uint64_t> bytes_written = 0;
  // Asks write() to return at its next signal, whatever is left.
  std::atomic<bool> cancelled = false;

 protected:
  // Keeps those two in mind. Leaves errno set when it fails.
  bool write_to(int fd, std::span<const Piece> pieces);
};

// The launcher's own standard output and standard error.
class StandardSink : public Sink {
 public:
  void write(std::span<const Piece> pieces) override;
  int unread() const override;

 private:
  std::atomic<int> descriptor_ = -1;  // of the latest write
  bool tried_to_enlarge_ = false;
};

// Any number of files, of which few are open at a time.
class FileSink : public Sink {
 public:
  explicit FileSink(unsigned umask) : umask_(umask) {}

  void write(std::span<const Piece> pieces) override;
  void finish() override;

 private:
  int open_file(const Piece& piece);

  const unsigned umask_;
  std::map<std::string, Fd> open_;
};

}  // namespace convene
