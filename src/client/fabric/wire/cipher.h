#pragma once

#include <set>

#include "client/fabric/wire/frame.h"

namespace convene::fabric {

// One link's keys. They mix the shared secret with a fresh key exchange, so a sealed message proves
// that its sender knows the secret, and a secret stolen later opens no recorded traffic.
class Cipher {
 public:
  Cipher();
  ~Cipher();

  std::string_view public_key() const;
  void agree(std::string_view secret, std::string_view peer_key, bool initiator);
  bool agreed() const { return agreed_; }

  // Encrypts in place, and tags the frame. The sequence is the nonce.
  void seal(Frame& frame, const Buffer& body) const;
  // Decrypts in place. False if the header or the body was not sealed with this link's key.
  bool open(const Frame& frame, const Buffer& body) const;
  // False if the sequence was seen before: a replay.
  bool is_fresh(uint64_t sequence);

 private:
  using Key = std::array<unsigned char, 32>;

  Key public_{}, private_{}, sending_{}, receiving_{};
  bool agreed_ = false;
  uint64_t next_ = 1;         // the handshake's first message is 0, and plain
  std::set<uint64_t> ahead_;  // UCX may let a message overtake another
};

}  // namespace convene::fabric
