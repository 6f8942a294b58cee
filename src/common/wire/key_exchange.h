// All in the header, so that only the programs which use it need libsodium.
#pragma once

#include <sodium.h>

#include <array>
#include <string_view>

#include "common/base/error.h"

namespace convene::wire {

// Text as libsodium takes it.
inline const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// How the two ends of an encrypted link get their keys, between daemons and in libconvene-fabric.
// Each end sends the other a fresh public key. The keys mix their exchange with a secret that both
// hold, so a sealed message proves that its sender knows the secret, and a secret stolen later
// opens no recorded traffic.
class KeyExchange {
 public:
  static constexpr std::size_t kKeySize = crypto_kx_PUBLICKEYBYTES;

  KeyExchange() {
    if (sodium_init() < 0) fail("libsodium cannot start");
    crypto_kx_keypair(public_.data(), private_.data());
  }
  ~KeyExchange() {
    for (Key* key : {&private_, &sending_, &receiving_}) sodium_memzero(key->data(), key->size());
  }

  std::string_view public_key() const {
    return {reinterpret_cast<const char*>(public_.data()), public_.size()};
  }
  // False if `peer_key` is no public key.
  bool agree(std::string_view secret, std::string_view peer_key, bool initiator) {
    const auto exchange = initiator ? crypto_kx_client_session_keys : crypto_kx_server_session_keys;
    if (peer_key.size() != kKeySize || exchange(receiving_.data(), sending_.data(), public_.data(),
                                                private_.data(), octets(peer_key)) != 0) {
      return false;
    }
    for (Key* key : {&receiving_, &sending_}) {
      private_ = *key;  // it has served, and is wiped below
      crypto_generichash(key->data(), kKeySize, octets(secret), secret.size(), private_.data(),
                         kKeySize);
    }
    sodium_memzero(private_.data(), kKeySize);
    return agreed_ = true;
  }
  bool agreed() const { return agreed_; }
  const unsigned char* sending() const { return sending_.data(); }
  const unsigned char* receiving() const { return receiving_.data(); }

 private:
  using Key = std::array<unsigned char, kKeySize>;

  Key public_{}, private_{}, sending_{}, receiving_{};
  bool agreed_ = false;
};

}  // namespace convene::wire
