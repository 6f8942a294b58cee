#include "client/fabric/wire/frame.h"

#include <algorithm>
#include <cstring>

#include "common/base/bytes.h"

namespace convene::fabric {
namespace {

template <class Number>
char* store(char* to, Number number) {
  store_little_endian(to, number);
  return to + sizeof number;
}

template <class Number>
void append(std::string& bytes, Number number) {
  char stored[sizeof number];
  bytes.append(stored, store(stored, number));
}

}  // namespace

char* Frame::encode(char* to) const {
  to = store(to, kWireVersion);
  to = store(to, static_cast<uint8_t>(kind));
  to = store(to, static_cast<uint8_t>(pieces.size()));
  to = store(to, static_cast<uint8_t>(tag.has_value()));
  to = store(to, code);
  for (uint64_t field : {id, link, sequence}) to = store(to, field);
  for (uint32_t field : {total, offset}) to = store(to, field);
  to = store(to, position);
  for (uint32_t piece : pieces) to = store(to, piece);
  return tag ? std::copy(tag->begin(), tag->end(), to) : to;
}

Frame Frame::decode(std::string_view header) {
  Reader reader(header);
  if (uint8_t version = reader.u8(); version != kWireVersion) {
    throw Failure(CONVENE_ERR_PROTOCOL, "a frame of version {}, not {}", version, kWireVersion);
  }
  Frame frame{.kind = static_cast<Kind>(reader.u8())};
  frame.pieces.resize(reader.u8());
  const bool sealed = reader.u8() != 0;
  frame.code = reader.u32();
  frame.id = reader.u64();
  frame.link = reader.u64();
  frame.sequence = reader.u64();
  frame.total = reader.u32();
  frame.offset = reader.u32();
  frame.position = reader.u64();
  for (uint32_t& piece : frame.pieces) piece = reader.u32();
  if (sealed) std::memcpy(frame.tag.emplace().data(), reader.take(sizeof(Tag)).data(), sizeof(Tag));
  return frame;
}

Writer& Writer::u32(uint32_t value) {
  append(bytes_, value);
  return *this;
}

Writer& Writer::u64(uint64_t value) {
  append(bytes_, value);
  return *this;
}

Writer& Writer::text(std::string_view value) {
  const Buffer piece = buffer_of(value);
  return text(Pieces(&piece, 1));
}

Writer& Writer::text(Pieces value) {
  u32(static_cast<uint32_t>(total_size(value)));
  for (const Buffer& piece : value) bytes_ += view_of(piece);
  return *this;
}

uint32_t Reader::u32() {
  return load_little_endian<uint32_t>(take(4).data());
}

uint64_t Reader::u64() {
  return load_little_endian<uint64_t>(take(8).data());
}

std::string_view Reader::take(size_t size) {
  if (size > rest_.size()) throw Failure(CONVENE_ERR_PROTOCOL, "a message is cut short");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

}  // namespace convene::fabric
