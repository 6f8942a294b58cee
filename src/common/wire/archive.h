// The archive that --ship makes:
//
//   a random key;  for each entry its length (u32), the entry, and a file's bytes;  a length of 0;
//   the checksum of all since the key
//
// A folder comes before what is in it.
#pragma once

#include <sodium.h>

#include "common/base/error.h"
#include "common/wire/codec.h"

namespace convene::wire {

struct ArchiveEntry {
  static constexpr std::size_t kLongest = 16 * limits::kKiB;  // when encoded
  static constexpr std::size_t kMost = 1000000;               // in one archive
  enum class Type : std::uint8_t { file, folder, link };

  std::string path;  // relative, without "." or ".."
  Type type = Type::file;
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  std::int64_t modified = 0;  // seconds since 1970
  std::string target;         // of a link
  void fields(Fields& f) {
    f("path", path)("type", type)("mode", mode)("size", size)("modified", modified);
    f("target", target);
  }
};

// Links are authenticated already, so this guards against accidents on the way, such as a bad disk.
// Poly1305 with a fresh key does that as well as a hash would, and several times as fast.
class ArchiveChecksum {
 public:
  static constexpr std::size_t kKeySize = crypto_onetimeauth_KEYBYTES;
  static constexpr std::size_t kSize = crypto_onetimeauth_BYTES;

  explicit ArchiveChecksum(std::string_view key) {
    if (sodium_init() < 0) fail("libsodium cannot start");
    crypto_onetimeauth_init(&state_, reinterpret_cast<const unsigned char*>(key.data()));
  }
  void add(std::string_view bytes) {
    crypto_onetimeauth_update(&state_, reinterpret_cast<const unsigned char*>(bytes.data()),
                              bytes.size());
  }
  std::string finish() {
    std::string sum(kSize, '\0');
    crypto_onetimeauth_final(&state_, reinterpret_cast<unsigned char*>(sum.data()));
    return sum;
  }

 private:
  crypto_onetimeauth_state state_{};
};

}  // namespace convene::wire
