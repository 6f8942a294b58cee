// A JSON value. It wraps nlohmann-json, which is too slow to compile in every command's file.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace convene {

class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  Json();  // null
  Json(bool value);
  Json(std::int64_t value);
  template <std::integral Integer>
  Json(Integer value) : Json(static_cast<std::int64_t>(value)) {}
  Json(double value);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  template <class Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  // Null in place of "" or 0, or of another value that stands for none.
  template <class Value>
  static Json or_null(const Value& value, const Value& none = {}) {
    return value == none ? Json() : Json(value);
  }

  // Members keep their order.
  static Json object(std::initializer_list<Member> members = {});
  static Json array();
  template <class Range>
  static Json array(const Range& elements) {
    Json made = array();
    for (const auto& element : elements) made.push(element);
    return made;
  }
  template <class Range, class Convert>
  static Json array(const Range& elements, Convert convert) {
    Json made = array();
    for (const auto& element : elements) made.push(convert(element));
    return made;
  }
  Json& set(std::string_view name, Json value);
  Json& push(Json value);

  // One line of ASCII, with its newline. Bytes that are not UTF-8 become U+FFFD.
  std::string dump() const;

  // Null for malformed text. What is missing or of another type reads as empty or 0.
  static Json parse(std::string_view text);
  Json operator[](std::string_view name) const;
  bool is_null() const;
  bool is_true() const;
  std::vector<Json> elements() const;
  std::string text() const;
  std::int64_t integer() const;

 private:
  struct Value;
  explicit Json(std::unique_ptr<Value> value);
  template <class Source>
  static Json from(Source&& source);

  std::unique_ptr<Value> value_;
};

}  // namespace convene
