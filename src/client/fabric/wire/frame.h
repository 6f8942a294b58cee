// What two fabrics say to each other. docs/internals/fabric-wire.md is the specification.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "client/fabric/base/buffer.h"
#include "client/fabric/base/failure.h"

namespace convene::fabric {

constexpr uint8_t kWireVersion = 1;

enum class Kind : uint8_t {
  kHello = 1,
  kWelcome,
  kReady,
  kBye,
  kReply,
  kReceipts,
  // The rest are requests: each is answered under its id.
  kCall,
  kSend,
  kPing,
  kLookup,
  kPut,
  kGet,
  kWrite,
  kAtomic,
  kRevoke,
};

// The first field of a kAtomic.
enum class Atomic : uint32_t { kFetchAdd, kCompareSwap };

using Tag = std::array<unsigned char, 16>;

// The header of one fragment of a message.
struct Frame {
  static constexpr size_t kFixedSize = 48;
  static constexpr size_t kMaxSize = kFixedSize + 4 * CONVENE_MAX_PIECES + sizeof(Tag);

  Kind kind{};
  uint32_t code = 0;             // a function, a region or a negated status
  uint64_t id = 0;               // pairs a request with its reply
  uint64_t link = 0;             // as the receiver numbers it
  uint64_t sequence = 0;         // counts the sender's messages on the link
  uint32_t total = 0;            // bytes in the message
  uint32_t offset = 0;           // of this fragment
  uint64_t position = 0;         // in a region
  std::vector<uint32_t> pieces;  // their sizes, if there are several
  std::optional<Tag> tag;        // if the message is sealed
  bool names_sender = false;     // not a field: asks UCX to tell the receiver its endpoint

  size_t size() const { return kFixedSize + 4 * pieces.size() + (tag ? sizeof(Tag) : 0); }
  char* encode(char* to) const;
  static Frame decode(std::string_view header);
};

inline uint32_t code_of(int status) {
  return static_cast<uint32_t>(-status);
}
// A peer's status. Whatever it sent, the result is a failure.
inline int status_of(uint32_t code) {
  return code == 0 || code > 1000 ? CONVENE_ERR_PROTOCOL : -static_cast<int>(code);
}

// Builds a body from little-endian numbers and counted strings.
class Writer {
 public:
  Writer& u32(uint32_t value);
  Writer& u64(uint64_t value);
  Writer& text(std::string_view value);
  Writer& text(Pieces value);
  std::string_view view() const { return bytes_; }
  void clear() { bytes_.clear(); }

 private:
  std::string bytes_;
};

// Takes a body apart. Throws a Failure if it is too short.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  uint8_t u8() { return static_cast<uint8_t>(take(1)[0]); }
  uint32_t u32();
  uint64_t u64();
  std::string_view text() { return take(u32()); }
  std::string_view take(size_t size);
  bool done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

}  // namespace convene::fabric
