// The cryptography of a link. It owns no socket. docs/internals/daemon.md gives the format.
#pragma once

#include <optional>

#include "common/wire/inbox.h"
#include "common/wire/key_exchange.h"

namespace convene::net {

inline constexpr std::size_t kSecretSize = 32;

// Each end greets the other with a public key, and a proof that it holds the tree's secret. From
// then on each direction is one of libsodium's secret streams, in which a record that is changed,
// dropped or replayed fails to open.
class Cipher {
 public:
  enum class Side { child, parent };
  // Its last character is the version of the format.
  static constexpr std::string_view kMagic = "CNVLINK2";
  struct OtherVersion : Error {
    using Error::Error;
  };
  struct OtherSecret : Error {
    using Error::Error;
  };

  Cipher(Side side, std::string secret);

  Side side() const { return side_; }
  // What a child sends first.
  std::string greeting() const { return greeting_after({}); }
  // A greeting that proves nothing, from which a child learns that the secrets differ.
  static std::string empty_greeting();
  bool is_established() const { return keys_ && keys_->agreed(); }
  // Consumes the other side's greeting, once it is all there, and gives what to send back.
  // Throws OtherSecret if that side does not hold the secret.
  std::string shake_hands(wire::Inbox& received);

  std::string seal(std::string_view plain);
  // Opens every whole record. Throws Error for one that is not authentic.
  void open(wire::Inbox& received, wire::Inbox& plain);

 private:
  using Stream = crypto_secretstream_xchacha20poly1305_state;

  std::string proof(std::string_view public_keys) const;
  std::string greeting_after(std::string_view earlier_key) const;
  void seal_part(std::string_view plain, std::string& out);
  void open_part(wire::Inbox& received, std::size_t size, char* plain);

  Side side_;
  std::string secret_;
  std::optional<wire::KeyExchange> keys_;      // a parent spends none on a stranger
  std::optional<Stream> sending_, receiving_;  // once its header has passed
  std::optional<std::uint32_t> body_size_;     // of the record whose length has been opened
};

}  // namespace convene::net
