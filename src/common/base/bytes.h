#pragma once

#include <bit>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace convene {

// Immutable bytes that are cheap to copy and to slice.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string text) {
    auto owned = std::make_shared<const std::string>(std::move(text));
    view_ = *owned;
    owner_ = std::move(owned);
  }
  Bytes(std::shared_ptr<const void> owner, std::string_view view)
      : owner_(std::move(owner)), view_(view) {}

  static Bytes copy_of(std::string_view text) { return Bytes(std::string(text)); }
  // Owns nothing: valid only as long as `text` is.
  static Bytes borrow(std::string_view text) { return {nullptr, text}; }

  // `part` must lie within these bytes.
  Bytes slice(std::string_view part) const { return {owner_, part}; }
  std::string_view view() const { return view_; }
  const char* data() const { return view_.data(); }
  std::size_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

template <class Number>
Number load_little_endian(const char* from) {
  Number number = 0;
  if constexpr (std::endian::native == std::endian::little) {
    std::memcpy(&number, from, sizeof number);
  } else {
    for (std::size_t i = sizeof number; i-- > 0;) {
      number = static_cast<Number>(number << 8 | static_cast<unsigned char>(from[i]));
    }
  }
  return number;
}

template <class Number>
void store_little_endian(char* to, Number number) {
  for (std::size_t i = 0; i < sizeof number; ++i) to[i] = static_cast<char>(number >> (8 * i));
}

}  // namespace convene
