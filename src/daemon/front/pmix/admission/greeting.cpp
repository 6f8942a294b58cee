#include "daemon/front/pmix/admission/greeting.h"

#include <arpa/inet.h>

#include <cstring>

namespace convene::pmix {
namespace {

constexpr std::size_t kLengthOffset = 8;
constexpr std::size_t kHeaderSize = kLengthOffset + sizeof(std::size_t);
constexpr std::string_view kPlainClient("\0", 1);

// Once a field is missing, it and all later ones are empty.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  bool failed() const { return failed_; }

  std::string_view bytes(std::size_t count) {
    failed_ |= count > rest_.size();
    if (failed_) return {};
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::string_view text() {
    const std::string_view taken = bytes(rest_.find('\0'));
    bytes(1);
    return taken;
  }
  std::uint32_t native_number() {
    std::uint32_t number = 0;
    const std::string_view taken = bytes(sizeof number);
    if (!failed_) std::memcpy(&number, taken.data(), sizeof number);
    return number;
  }
  std::uint32_t number() { return ntohl(native_number()); }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

Greeting parse_body(Reader body) {
  body.text();                // the security module
  body.bytes(body.number());  // its credential
  const bool is_client = body.bytes(1) == kPlainClient;
  const std::string_view name_space = body.text();
  const Rank rank = body.number();
  const std::string version(body.text());
  body.text();    // its packing module
  body.bytes(1);  // its buffer type
  body.text();    // its storage module
  if (body.failed() || !is_client) return {};
  return {.state = Greeting::State::whole,
          .name_space = std::string(name_space),
          .rank = rank,
          .version = version};
}

}  // namespace

Greeting parse_greeting(std::string_view bytes) {
  if (bytes.size() < kHeaderSize) return {.state = Greeting::State::partial, .size = kHeaderSize};
  const std::size_t length = Reader(bytes.substr(kLengthOffset)).native_number();
  if (length > kLongestGreeting - kHeaderSize) return {};
  const std::size_t size = kHeaderSize + length;
  if (bytes.size() < size) return {.state = Greeting::State::partial, .size = size};
  return parse_body(Reader(bytes.substr(kHeaderSize, length)));
}

}  // namespace convene::pmix
