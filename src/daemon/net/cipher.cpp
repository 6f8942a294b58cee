#include "daemon/net/cipher.h"

namespace convene::net {
namespace {

using wire::octets;

constexpr std::size_t kKeySize = wire::KeyExchange::kKeySize;
constexpr std::size_t kProofSize = crypto_generichash_BYTES;
constexpr std::size_t kStreamHeaderSize = crypto_secretstream_xchacha20poly1305_HEADERBYTES;
constexpr std::size_t kTagSize = crypto_secretstream_xchacha20poly1305_ABYTES;
constexpr std::size_t kLongestRecord = 64 * 1024;

unsigned char* grow(std::string& text, std::size_t more) {
  text.resize(text.size() + more);
  return reinterpret_cast<unsigned char*>(&text[text.size() - more]);
}

void check_magic(std::string_view bytes) {
  constexpr std::string_view kAnyVersion = Cipher::kMagic.substr(0, Cipher::kMagic.size() - 1);
  if (Cipher::kMagic.starts_with(bytes.substr(0, Cipher::kMagic.size()))) return;
  if (!bytes.starts_with(kAnyVersion)) fail("it is not a convene daemon");
  throw Cipher::OtherVersion("it is another version of convene; install the same on every host");
}

}  // namespace

Cipher::Cipher(Side side, std::string secret) : side_(side), secret_(std::move(secret)) {
  if (side == Side::child) keys_.emplace();
}

std::string Cipher::proof(std::string_view public_keys) const {
  std::string hash;
  crypto_generichash(grow(hash, kProofSize), kProofSize, octets(public_keys), public_keys.size(),
                     octets(secret_), secret_.size());
  return hash;
}

// A parent's proof covers the child's key too, so it answers that greeting and no other.
std::string Cipher::greeting_after(std::string_view earlier_key) const {
  const std::string own(keys_->public_key());
  return std::string(kMagic) + own + proof(std::string(earlier_key) + own);
}

std::string Cipher::empty_greeting() {
  return std::string(kMagic) + std::string(kKeySize + kProofSize, '\0');
}

std::string Cipher::shake_hands(wire::Inbox& received) {
  const Bytes bytes = received.bytes();
  check_magic(bytes.view());
  if (bytes.size() < kMagic.size() + kKeySize + kProofSize) return {};
  received.consume(kMagic.size() + kKeySize + kProofSize);
  const std::string theirs(bytes.view().substr(kMagic.size(), kKeySize));
  const bool is_child = side_ == Side::child;
  const std::string expected = proof(is_child ? std::string(keys_->public_key()) + theirs : theirs);
  if (sodium_memcmp(expected.data(), bytes.data() + kMagic.size() + kKeySize, kProofSize) != 0) {
    throw OtherSecret("it does not hold the tree's secret");
  }
  if (!is_child) keys_.emplace();
  if (!keys_->agree(secret_, theirs, is_child)) fail("its public key is not valid");
  return is_child ? std::string() : greeting_after(theirs);
}

void Cipher::seal_part(std::string_view plain, std::string& out) {
  if (!sending_) {
    crypto_secretstream_xchacha20poly1305_init_push(&sending_.emplace(),
                                                    grow(out, kStreamHeaderSize), keys_->sending());
  }
  crypto_secretstream_xchacha20poly1305_push(&*sending_, grow(out, plain.size() + kTagSize),
                                             nullptr, octets(plain), plain.size(), nullptr, 0, 0);
}

// The length is sealed by itself, so that a changed one is caught before anything waits on it.
std::string Cipher::seal(std::string_view plain) {
  std::string out;
  out.reserve(kStreamHeaderSize + plain.size() +
              (plain.size() / kLongestRecord + 1) * (4 + 2 * kTagSize));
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
  if (crypto_secretstream_xchacha20poly1305_pull(
          &*receiving_, reinterpret_cast<unsigned char*>(plain), nullptr, nullptr,
          octets(received.bytes().view()), size + kTagSize, nullptr, 0) != 0) {
    fail("a frame was changed or replayed on the way");
  }
  received.consume(size + kTagSize);
}

void Cipher::open(wire::Inbox& received, wire::Inbox& plain) {
  if (!receiving_) {
    if (received.size() < kStreamHeaderSize) return;
    crypto_secretstream_xchacha20poly1305_init_pull(
        &receiving_.emplace(), octets(received.bytes().view()), keys_->receiving());
    received.consume(kStreamHeaderSize);
  }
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
