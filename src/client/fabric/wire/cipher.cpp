#include "client/fabric/wire/cipher.h"

#include "common/base/bytes.h"

namespace convene::fabric {
namespace {

constexpr size_t kMostOvertaking = 1 << 16;

// libsodium wants a pointer even to nothing.
unsigned char* data_of(const Buffer& body) {
  static unsigned char nothing;
  return body.size > 0 ? static_cast<unsigned char*>(body.data) : &nothing;
}

// What all fragments of a message share: the part of the header that the tag covers, and the nonce.
struct Envelope {
  explicit Envelope(Frame frame) {
    frame.offset = 0;
    frame.tag.reset();
    char* start = reinterpret_cast<char*>(header);
    size = frame.encode(start) - start;
    store_little_endian(reinterpret_cast<char*>(nonce), frame.sequence);
  }
  unsigned char header[Frame::kMaxSize];
  size_t size;
  unsigned char nonce[crypto_aead_chacha20poly1305_ietf_NPUBBYTES] = {};
};

}  // namespace

void Cipher::agree(std::string_view secret, std::string_view peer_key, bool initiator) {
  if (!keys_.agree(secret, peer_key, initiator)) {
    throw Failure(CONVENE_ERR_DENIED, "the public key is not valid");
  }
}

void Cipher::seal(Frame& frame, const Buffer& body) const {
  const Envelope envelope(frame);
  auto* data = data_of(body);
  crypto_aead_chacha20poly1305_ietf_encrypt_detached(
      data, frame.tag.emplace().data(), nullptr, data, body.size, envelope.header, envelope.size,
      nullptr, envelope.nonce, keys_.sending());
}

bool Cipher::open(const Frame& frame, const Buffer& body) const {
  const Envelope envelope(frame);
  auto* data = data_of(body);
  return frame.tag && crypto_aead_chacha20poly1305_ietf_decrypt_detached(
                          data, nullptr, data, body.size, frame.tag->data(), envelope.header,
                          envelope.size, envelope.nonce, keys_.receiving()) == 0;
}

bool Cipher::is_fresh(uint64_t sequence) {
  if (sequence < next_) return false;
  if (sequence > next_) return ahead_.size() < kMostOvertaking && ahead_.insert(sequence).second;
  while (ahead_.erase(++next_) > 0) {
  }
  return true;
}

}  // namespace convene::fabric
