#include "daemon/net/cipher.h"

#include <sodium.h>

#include "common/base/error.h"
#include "common/os/system.h"

namespace convene::net {
namespace {

constexpr std::string_view kMagic = "CNVLINK1";
constexpr std::size_t kNonceSize = 32;
constexpr std::size_t kDigestSize = 32;
constexpr std::size_t kTagSize = crypto_aead_chacha20poly1305_ietf_ABYTES;
constexpr std::size_t kLongestRecord = 64 * 1024;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* writable(char* text) {
  return reinterpret_cast<unsigned char*>(text);
}

struct Counter {
  explicit Counter(std::uint64_t number) { store_little_endian(bytes, number); }
  char bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES] = {};
};

}  // namespace

Cipher::Cipher(Side side, std::string secret)
    : side_(side), secret_(std::move(secret)), nonce_(random_bytes(kNonceSize)) {
  if (sodium_init() < 0) fail("cannot initialise libsodium");
}

std::string Cipher::digest(std::string_view label, std::string_view nonces) const {
  const std::string text = fmt::format("{}{}", label, nonces);
  std::string result(kDigestSize, '\0');
  crypto_generichash(writable(result.data()), result.size(), bytes_of(text), text.size(),
                     bytes_of(secret_), secret_.size());
  return result;
}

std::string Cipher::greeting() const {
  return std::string(kMagic) + nonce_ + digest("child", nonce_);
}

std::string Cipher::shake_hands(wire::Inbox& received) {
  const Bytes bytes = received.bytes();
  if (!kMagic.starts_with(bytes.view().substr(0, kMagic.size()))) {
    fail("it is not a convene daemon");
  }
  if (bytes.size() < kMagic.size() + kNonceSize + kDigestSize) return {};
  received.consume(kMagic.size() + kNonceSize + kDigestSize);
  const std::string theirs(bytes.view().substr(kMagic.size(), kNonceSize));
  const bool is_parent = side_ == Side::parent;
  const std::string both = is_parent ? theirs + nonce_ : nonce_ + theirs;
  const std::string expected = is_parent ? digest("child", theirs) : digest("parent", both);
  if (sodium_memcmp(expected.data(), bytes.data() + kMagic.size() + kNonceSize, kDigestSize) != 0) {
    fail("it does not hold the tree's secret");
  }
  send_key_ = digest(is_parent ? "down" : "up", both);
  receive_key_ = digest(is_parent ? "up" : "down", both);
  return is_parent ? std::string(kMagic) + nonce_ + digest("parent", both) : std::string();
}

void Cipher::seal_part(std::string_view plain, std::string& out) {
  const std::size_t start = out.size();
  out.resize(start + plain.size() + kTagSize);
  crypto_aead_chacha20poly1305_ietf_encrypt(writable(&out[start]), nullptr, bytes_of(plain),
                                            plain.size(), nullptr, 0, nullptr,
                                            writable(Counter(sent_++).bytes), bytes_of(send_key_));
}

// The length is sealed by itself, so that a changed one is caught before anything waits on it.
std::string Cipher::seal(std::string_view plain) {
  std::string out;
  out.reserve(plain.size() + (plain.size() / kLongestRecord + 1) * (4 + 2 * kTagSize));
  for (std::size_t at = 0; at < plain.size(); at += kLongestRecord) {
    const std::string_view body = plain.substr(at, kLongestRecord);
    char length[4];
    store_little_endian(length, static_cast<std::uint32_t>(body.size()));
    seal_part({length, sizeof length}, out);
    seal_part(body, out);
  }
  return out;
}

void Cipher::open_part(wire::Inbox& received, std::size_t size, char* plain) {
  if (crypto_aead_chacha20poly1305_ietf_decrypt(
          writable(plain), nullptr, nullptr, bytes_of(received.bytes().view()), size + kTagSize,
          nullptr, 0, writable(Counter(received_++).bytes), bytes_of(receive_key_)) != 0) {
    fail("a frame was changed or replayed on the way");
  }
  received.consume(size + kTagSize);
}

void Cipher::open(wire::Inbox& received, wire::Inbox& plain) {
  while (received.size() >= body_size_.value_or(4) + kTagSize) {
    if (body_size_) {
      open_part(received, *body_size_, plain.room(*body_size_).data());
      plain.commit(*body_size_);
      body_size_.reset();
    } else {
      char length[4];
      open_part(received, sizeof length, length);
      body_size_ = load_little_endian<std::uint32_t>(length);
      if (*body_size_ > kLongestRecord) {
        fail("a record is past the limit of {} bytes", kLongestRecord);
      }
    }
  }
}

}  // namespace convene::net
