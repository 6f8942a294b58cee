// A detached job's output, in files output.0, output.1 and so on.
#pragma once

#include "client/cli/streams/sink.h"
#include "common/wire/inbox.h"

namespace convene {

// It never throws, since a full disk is no reason to end a job. It counts what it could not write,
// and goes on when there is room again.
class SegmentSink : public Sink {
 public:
  struct Loss {
    std::atomic<std::uint64_t> bytes = 0;
    std::atomic<int> error = 0;
  };

  SegmentSink(std::string directory, std::shared_ptr<Loss> loss)
      : directory_(std::move(directory)), loss_(std::move(loss)) {}
  void write(std::span<const Piece> pieces) override;
  void finish() override;

 private:
  bool append(std::string_view frames);

  std::string directory_;
  std::shared_ptr<Loss> loss_;
  std::uint64_t gap_ = 0;  // bytes that were lost since the last that were written
  std::uint64_t next_ = 0;
  Fd file_;
  std::size_t size_ = 0;
};

class SegmentReader {
 public:
  explicit SegmentReader(std::string directory) : directory_(std::move(directory)) {}
  // Copies to `sink` all that has been written since the last call, and tells of any gap.
  void copy_to(Sink& sink);

 private:
  void copy_rest_of_segment(Sink& sink);

  std::string directory_;
  std::uint64_t next_ = 0;
  Fd file_;
  wire::Inbox inbox_;
};

std::size_t size_of_segments(const std::string& directory);

}  // namespace convene
