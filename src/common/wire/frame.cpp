#include "common/wire/frame.h"

#include "common/base/error.h"

namespace convene::wire {
namespace {

constexpr std::string_view kMagic = "CNVN";

char type_of(Kind kind) {
  return kind == kIdentKind ? 1 : 2;
}

}  // namespace

void write_header(char* to, const Header& header) {
  kMagic.copy(to, kMagic.size());
  to[4] = kVersion;
  to[5] = type_of(header.kind);
  store_little_endian(to + 6, header.kind);
  store_little_endian(to + 8, header.sender);
  store_little_endian(to + 12, header.tag);
  store_little_endian(to + 16, header.length);
}

std::optional<Frame> parse_frame(const Bytes& bytes, std::size_t max_length) {
  const std::string_view view = bytes.view();
  if (!kMagic.starts_with(view.substr(0, kMagic.size()))) {
    fail("a frame must start with \"{}\"", kMagic);
  }
  if (view.size() < kHeaderSize) return std::nullopt;
  const Header header{
      load_little_endian<Kind>(&view[6]), load_little_endian<std::uint32_t>(&view[8]),
      load_little_endian<std::uint32_t>(&view[12]), load_little_endian<std::uint32_t>(&view[16])};
  if (view[4] != kVersion) {
    fail("frame version {} is unknown; this side speaks {}", view[4] & 0xff, kVersion);
  }
  if (view[5] != type_of(header.kind)) {
    fail("frame type {} does not go with kind {}", view[5] & 0xff, header.kind);
  }
  if (header.length > max_length) {
    fail("a frame of {} bytes is past the limit of {}", header.length, max_length);
  }
  if (view.size() - kHeaderSize < header.length) return std::nullopt;
  return Frame{header, bytes.slice(view.substr(kHeaderSize, header.length))};
}

}  // namespace convene::wire
