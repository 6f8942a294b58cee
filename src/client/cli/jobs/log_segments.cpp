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
  if (gap_ > 0) {
    const Bytes note(
        '\n' + as_own_message(counted(gap_, "byte") + " of output could not be written here"));
    wire::append_frame(frames, {Record::kKind}, Record{wire::Stream::err, note});
  }
  std::uint64_t bytes = 0;
  for (const Piece& piece : pieces) {
    wire::append_frame(frames, {Record::kKind}, Record{piece.stream, piece.data});
    bytes += piece.data.size();
  }
  if (append(frames)) {
    gap_ = 0;
    return;
  }
  loss_->error = errno;
  loss_->bytes += bytes;
  gap_ += bytes;
}

// A file ends at its first failed write, because a reader can pass over half a frame only there.
bool SegmentSink::append(std::string_view frames) {
  if (size_ >= kSegmentBytes) finish();
  if (!file_) {
    make_directories(directory_, 0700);
    file_.reset(open(segment_path(directory_, next_).c_str(),
                     O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!file_) return false;
    ++next_;
    size_ = 0;
  }
  if (write_all(file_.get(), frames)) {
    size_ += frames.size();
    return true;
  }
  if (lseek(file_.get(), 0, SEEK_CUR) != static_cast<off_t>(size_)) file_.reset();
  return false;
}

// A network file system may report a full disk only now.
void SegmentSink::finish() {
  if (!file_ || close(file_.release()) == 0) return;
  loss_->error = errno;
  loss_->bytes += size_;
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
      say("earlier output is missing from this log");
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
