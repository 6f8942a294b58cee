// A detached job's output, in files output.0, output.1 and so on, of which the last two are kept.
#pragma once

#include "client/cli/streams/sink.h"
#include "common/wire/inbox.h"

namespace convene {

class SegmentSink : public Sink {
 public:
  explicit SegmentSink(std::string directory) : directory_(std::move(directory)) {}
  void write(std::span<const Piece> pieces) override;

 private:
  std::string directory_;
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
