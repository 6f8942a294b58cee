// MessagePack for plain structs. A struct lists its fields once, for both directions:
//
//   struct Abort {
//     std::int32_t code = 0;
//     void fields(Fields& f) { f("code", code); }
//   };
//
// Decoding skips unknown fields and leaves missing ones as they are, so messages can grow.
#pragma once

#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/index_set.h"
#include "common/base/limits.h"
#include "common/base/placement.h"

namespace convene::wire {

class Fields {
 public:
  template <class Value>
  Fields& operator()(std::string_view name, Value& value) {
    if (enter_field(name)) visit(value);
    return *this;
  }

  bool is_decoding() const { return mode_ == Mode::decoding; }

  template <class Message>
  static void encode(const Message& message, std::string& out) {
    Fields(out).visit(const_cast<Message&>(message));
  }
  template <class Message>
  static void decode(const Bytes& payload, Message& message, std::size_t max_items) {
    Fields(payload, max_items).visit(message);
  }

  struct Item;

 private:
  enum class Mode { counting, encoding, decoding };
  using Lister = void (*)(void* object, Fields& fields);

  explicit Fields(std::string& out);
  Fields(const Bytes& payload, std::size_t max_items);
  ~Fields();

  bool enter_field(std::string_view name);
  void visit_map(void* object, Lister list_fields);
  std::size_t enter_array(std::size_t size);
  std::int64_t visit_integer(std::int64_t value, std::int64_t least, std::int64_t most);
  std::string_view visit_text(std::string_view value, bool binary);
  const Item& take(int type, const char* wanted);

  void visit(bool& value);
  void visit(double& value);
  void visit(std::string& value);
  void visit(Bytes& value);  // a decoded one shares the payload's memory
  void visit(RankSet& value);
  void visit(Placement& value);

  template <class Element>
  void visit(std::vector<Element>& elements) {
    const std::size_t size = enter_array(elements.size());
    if (mode_ == Mode::decoding) elements.resize(size);
    for (Element& element : elements) visit(element);
  }

  template <class Value>
  void visit(Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      visit_number<std::underlying_type_t<Value>>(value);
    } else if constexpr (std::is_integral_v<Value>) {
      visit_number<Value>(value);
    } else {
      visit_map(&value, [](void* object, Fields& f) { static_cast<Value*>(object)->fields(f); });
    }
  }

  template <class Number, class Value>
  void visit_number(Value& value) {
    using Range = std::numeric_limits<Number>;
    const std::int64_t number = visit_integer(static_cast<std::int64_t>(value), Range::min(),
                                              sizeof(Number) == 8 ? INT64_MAX : Range::max());
    if (mode_ == Mode::decoding) value = static_cast<Value>(number);
  }

  Mode mode_;
  std::string* out_ = nullptr;
  std::uint32_t count_ = 0;
  const Bytes* payload_ = nullptr;
  std::vector<Item> items_;
  std::size_t map_ = 0;   // the map whose fields are being listed
  std::size_t next_ = 0;  // the item to take next
  std::string_view field_ = "payload";
};

template <class Message>
std::string encode(const Message& message) {
  std::string out;
  Fields::encode(message, out);
  return out;
}

// Throws Error for a malformed payload. Nothing is allocated for a length that is only claimed.
template <class Message>
Message decode(const Bytes& payload, std::size_t max_items = limits::kItems) {
  Message message;
  Fields::decode(payload, message, max_items);
  return message;
}

}  // namespace convene::wire
