// Where a job's output ends up.
#pragma once

#include <map>
#include <span>

#include "common/base/error.h"
#include "common/os/fd.h"
#include "common/wire/control_messages.h"

namespace convene {

struct Piece {
  Bytes data;
  wire::Stream stream = wire::Stream::out;
  wire::OutputTaken credit;  // to give back once it is written
  std::string file;          // for a FileSink
  bool truncates = false;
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
};

// The launcher's own standard output and standard error.
class StandardSink : public Sink {
 public:
  void write(std::span<const Piece> pieces) override;

 private:
  bool tried_to_enlarge_ = false;
};

// Any number of files, of which few are open at a time.
class FileSink : public Sink {
 public:
  void write(std::span<const Piece> pieces) override;
  void finish() override;

 private:
  int open_file(const Piece& piece);

  std::map<std::string, Fd> open_;
};

}  // namespace convene
