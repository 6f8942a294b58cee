#include "client/cli/jobs/log_segments.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "client/display/console.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr std::size_t kSegmentBytes = 16 * limits::kMiB;
constexpr std::string_view kStem = "output.";

struct Record {
  static constexpr wire::Kind kKind = wire::Output::kKind;
  wire::Stream stream = wire::Stream::out;
  Bytes data;
  void fields(wire::Fields& f) { f("stream", stream)("data", data); }
};

std::string segment_path(const std::string& directory, std::uint64_t number) {
  return fmt::format("{}/{}{}", directory, kStem, number);
}

std::set<std::uint64_t> segments_in(const std::string& directory) {
  std::set<std::uint64_t> numbers;
  for (const std::string_view name : list_directory(directory)) {
    if (!name.starts_with(kStem)) continue;
    if (const auto number = parse_number<std::uint64_t>(name.substr(kStem.size()))) {
      numbers.insert(*number);
    }
  }
  return numbers;
}

}  // namespace

void SegmentSink::write(std::span<const Piece> pieces) {
  std::string frames;
  for (const Piece& piece : pieces) {
    wire::append_frame(frames, {Record::kKind}, Record{piece.stream, piece.data});
  }
  if (!file_ || size_ >= kSegmentBytes) {
    if (next_ >= 2) unlink(segment_path(directory_, next_ - 2).c_str());
    const std::string path = segment_path(directory_, next_++);
    file_.reset(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    size_ = 0;
  }
  if (!file_ || !write_all(file_.get(), frames)) {
    fail_errno("cannot write the job's output to " + printable(directory_));
  }
  size_ += frames.size();
}

void SegmentReader::copy_to(Sink& sink) {
  for (;;) {
    // Listed first: a segment is complete once a later one exists.
    const std::set<std::uint64_t> numbers = segments_in(directory_);
    if (file_) copy_rest_of_segment(sink);
    const auto later = numbers.lower_bound(next_);
    if (later == numbers.end()) return;
    const std::string path = segment_path(directory_, *later);
    file_.reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file_ && errno != ENOENT) fail_errno("cannot read " + printable(path));
    if (!file_ || *later != next_) {
      say("earlier output was dropped, to bound the log's size; --output keeps all of it");
    }
    next_ = *later + 1;
    inbox_ = {};
  }
}

void SegmentReader::copy_rest_of_segment(Sink& sink) {
  for (;;) {
    const std::span<char> room = inbox_.room(256 * limits::kKiB);
    const ssize_t count = read(file_.get(), room.data(), room.size());
    if (count < 0) fail_errno("cannot read the log in " + printable(directory_));
    if (count == 0) return;
    inbox_.commit(count);
    while (const auto frame = wire::parse_frame(inbox_.bytes(), limits::kControlFrame)) {
      inbox_.consume(frame->size());
      if (!frame->is<Record>()) continue;
      const auto record = frame->as<Record>();
      const Piece piece{record.data, record.stream};
      sink.write({&piece, 1});
    }
  }
}

std::size_t size_of_segments(const std::string& directory) {
  std::size_t size = 0;
  for (const std::uint64_t number : segments_in(directory)) {
    struct stat facts {};
    if (stat(segment_path(directory, number).c_str(), &facts) == 0) size += facts.st_size;
  }
  return size;
}

}  // namespace convene
