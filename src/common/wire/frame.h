// A frame is a 20-byte little-endian header and a MessagePack payload. See docs/internals/wire.md.
//
//   0 "CNVN"   4 version (u8)   5 type (u8)   6 kind (u16)   8 sender   12 tag   16 length (u32)
#pragma once

#include <optional>

#include "common/base/ids.h"
#include "common/wire/codec.h"

namespace convene::wire {

inline constexpr std::size_t kHeaderSize = 20;
inline constexpr std::uint8_t kVersion = 1;

using Kind = std::uint16_t;
inline constexpr Kind kIdentKind = 1;  // the one kind whose type is ident (1), not user (2)

struct Header {
  Kind kind = 0;
  std::uint32_t sender = 0;  // a rank, or between daemons the host of origin
  std::uint32_t tag = 0;     // repeated in the reply; between daemons, the destination
  std::uint32_t length = 0;
};

struct Frame {
  Header header;
  Bytes payload;

  std::size_t size() const { return kHeaderSize + payload.size(); }
  template <class Message>
  bool is() const {
    return header.kind == Message::kKind;
  }
  template <class Message>
  Message as() const {
    return decode<Message>(payload);
  }
};

void write_header(char* to, const Header& header);

// The frame that starts `bytes`, whose memory it shares, or nothing until all of it is there.
// Throws Error as soon as the bytes cannot be a frame of at most `max_length`.
std::optional<Frame> parse_frame(const Bytes& bytes, std::size_t max_length);

template <class Message>
void append_frame(std::string& out, Header header, const Message& message) {
  const std::size_t start = out.size();
  out.append(kHeaderSize, '\0');
  Fields::encode(message, out);
  header.length = static_cast<std::uint32_t>(out.size() - start - kHeaderSize);
  write_header(out.data() + start, header);
}

// A reply takes the kind, sender and tag of its request.
template <class Message>
std::string reply_frame(const Header& request, const Message& message) {
  std::string out;
  append_frame(out, request, message);
  return out;
}

template <class Message>
std::string frame_of(const Message& message, std::uint32_t tag = 0, std::uint32_t sender = 0) {
  return reply_frame({Message::kKind, sender, tag}, message);
}

}  // namespace convene::wire
