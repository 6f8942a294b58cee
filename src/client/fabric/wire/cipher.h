#pragma once

#include <set>

#include "client/fabric/wire/frame.h"
#include "common/wire/key_exchange.h"

namespace convene::fabric {

// Seals one link's messages. Each stands alone, since UCX lets a small one overtake a large one and
// a stream cipher needs its records in order.
class Cipher {
 public:
  std::string_view public_key() const { return keys_.public_key(); }
  void agree(std::string_view secret, std::string_view peer_key, bool initiator);
  bool agreed() const { return keys_.agreed(); }

  // Encrypts in place, and tags the frame. The sequence is the nonce.
  void seal(Frame& frame, const Buffer& body) const;
  // Decrypts in place. False if the header or the body was not sealed with this link's key.
  bool open(const Frame& frame, const Buffer& body) const;
  // False if the sequence was seen before: a replay.
  bool is_fresh(uint64_t sequence);

 private:
  wire::KeyExchange keys_;
  uint64_t next_ = 1;         // the handshake's first message is 0, and plain
  std::set<uint64_t> ahead_;  // UCX may let a message overtake another
};

}  // namespace convene::fabric
