#include "daemon/ship/archive_reader.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"

namespace convene::ship {
namespace {

bool stays_inside(std::string_view path) {
  return std::ranges::all_of(split(path, '/'), [](std::string_view part) {
    return !part.empty() && part != "." && part != ".." &&
           part.find('\0') == std::string_view::npos;
  });
}

}  // namespace

void ArchiveReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    if (is_done()) fail("the shipped files are damaged: something follows their end");
    const std::string_view taken = bytes.substr(0, std::min<std::uint64_t>(missing_, bytes.size()));
    bytes.remove_prefix(taken.size());
    if (checksum_ && part_ != Part::checksum) checksum_->add(taken);
    if (part_ == Part::contents) {
      sink_.write(taken);
    } else {
      gathered_ += taken;
    }
    missing_ -= taken.size();
    while (missing_ == 0 && !is_done()) finish_part();
  }
}

void ArchiveReader::expect(Part part, std::uint64_t size) {
  part_ = part;
  missing_ = size;
}

void ArchiveReader::finish_part() {
  const std::string whole = std::exchange(gathered_, {});
  switch (part_) {
    case Part::key:
      checksum_.emplace(whole);
      return expect(Part::length, sizeof(std::uint32_t));
    case Part::length: {
      const auto length = load_little_endian<std::uint32_t>(whole.data());
      if (length > wire::ArchiveEntry::kLongest || entries_++ > wire::ArchiveEntry::kMost)
        fail("the shipped files are damaged: their list is past its limits");
      if (length == 0) return expect(Part::checksum, wire::ArchiveChecksum::kSize);
      return expect(Part::entry, length);
    }
    case Part::entry:
      return begin_entry(whole);
    case Part::contents:
      sink_.end(entry_);
      return expect(Part::length, sizeof(std::uint32_t));
    default:
      if (!checksum_ || whole != checksum_->finish())
        fail("the shipped files are damaged: their checksum is wrong");
      part_ = Part::done;
  }
}

void ArchiveReader::begin_entry(const std::string& encoded) {
  using Type = wire::ArchiveEntry::Type;
  entry_ = wire::decode<wire::ArchiveEntry>(Bytes::borrow(encoded));
  const bool is_sound =
      entry_.type == Type::file || (entry_.type <= Type::link && entry_.size == 0);
  if (!is_sound || !stays_inside(entry_.path))
    fail("the shipped files are damaged: they cannot hold '{}'", excerpt(entry_.path));
  sink_.begin(entry_);
  expect(Part::contents, entry_.size);
}

}  // namespace convene::ship
