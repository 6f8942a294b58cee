// The cryptography of a link. It owns no socket. docs/daemon.md gives the format.
#pragma once

#include <optional>

#include "common/wire/inbox.h"

namespace convene::net {

inline constexpr std::size_t kSecretSize = 32;

// Both ends prove that they hold the tree's secret and derive a key for each direction from it and
// two fresh nonces. Records are numbered, so one that is changed, dropped or replayed fails to
// open.
class Cipher {
 public:
  enum class Side { child, parent };

  Cipher(Side side, std::string secret);

  // What a child sends first.
  std::string greeting() const;
  bool is_established() const { return !send_key_.empty(); }
  // Consumes the other side's greeting, once it is all there, and gives what to send back.
  // Throws Error if that side does not hold the secret.
  std::string shake_hands(wire::Inbox& received);

  std::string seal(std::string_view plain);
  // Opens every whole record. Throws Error for one that is not authentic.
  void open(wire::Inbox& received, wire::Inbox& plain);

 private:
  std::string digest(std::string_view label, std::string_view nonces) const;
  void seal_part(std::string_view plain, std::string& out);
  void open_part(wire::Inbox& received, std::size_t size, char* plain);

  Side side_;
  std::string secret_;
  std::string nonce_;
  std::string send_key_;
  std::string receive_key_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  std::optional<std::uint32_t> body_size_;  // of the record whose length has been opened
};

}  // namespace convene::net
