#include "common/wire/codec.h"

#define MSGPACK_NO_BOOST
#include <msgpack/null_visitor.hpp>
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>
#include <utility>

#include "common/base/error.h"

namespace convene::wire {

// A payload is parsed into a flat list of items, in document order.
struct Fields::Item {
  enum Type : std::uint8_t { nil, boolean, integer, real, text, array, map, other };
  Type type;
  std::uint32_t after;  // the index of the first item that is not inside this one
  std::int64_t number;  // the value, or the length
  const char* bytes;
};

namespace {

using Item = Fields::Item;

struct StringSink {
  std::string& out;
  void write(const char* bytes, std::size_t size) { out.append(bytes, size); }
};

template <class Write>
void pack(std::string& out, Write write) {
  StringSink sink{out};
  msgpack::packer<StringSink> packer(sink);
  write(packer);
}

class ItemCollector : public msgpack::null_visitor {
 public:
  ItemCollector(std::vector<Item>& items, std::size_t max_items)
      : items_(items), max_items_(max_items) {}

  bool visit_nil() { return add(Item::nil); }
  bool visit_boolean(bool value) { return add(Item::boolean, value ? 1 : 0); }
  bool visit_positive_integer(std::uint64_t value) {
    return add(value > INT64_MAX ? Item::other : Item::integer, static_cast<std::int64_t>(value));
  }
  bool visit_negative_integer(std::int64_t value) { return add(Item::integer, value); }
  bool visit_float32(float value) { return visit_float64(value); }
  bool visit_float64(double value) { return add(Item::real, std::bit_cast<std::int64_t>(value)); }
  bool visit_str(const char* bytes, std::uint32_t size) { return add(Item::text, size, bytes); }
  bool visit_bin(const char* bytes, std::uint32_t size) { return add(Item::text, size, bytes); }
  bool visit_ext(const char*, std::uint32_t) { return add(Item::other); }
  bool start_array(std::uint32_t size) { return open(Item::array, size); }
  bool start_map(std::uint32_t size) { return open(Item::map, size); }
  bool end_array() { return close(); }
  bool end_map() { return close(); }

 private:
  bool add(Item::Type type, std::int64_t number = 0, const char* bytes = nullptr) {
    if (items_.size() == max_items_) fail("the payload has more than {} items", max_items_);
    items_.push_back({type, static_cast<std::uint32_t>(items_.size() + 1), number, bytes});
    return true;
  }
  bool open(Item::Type type, std::uint32_t size) {
    if (depth_ == limits::kNesting) fail("the payload nests deeper than {}", limits::kNesting);
    open_[depth_++] = items_.size();
    return add(type, size);
  }
  bool close() {
    items_[open_[--depth_]].after = static_cast<std::uint32_t>(items_.size());
    return true;
  }

  std::vector<Item>& items_;
  std::size_t max_items_;
  std::size_t open_[limits::kNesting] = {};
  std::size_t depth_ = 0;
};

std::string_view text_of(const Item& item) {
  return {item.bytes, static_cast<std::size_t>(item.number)};
}

}  // namespace

Fields::Fields(std::string& out) : mode_(Mode::encoding), out_(&out) {}

Fields::Fields(const Bytes& payload, std::size_t max_items)
    : mode_(Mode::decoding), payload_(&payload) {
  items_.reserve(32);
  ItemCollector collector(items_, max_items);
  std::size_t used = 0;
  if (payload.empty()) {
    items_.push_back({Item::map, 1, 0, nullptr});
  } else if (!msgpack::parse(payload.data(), payload.size(), used, collector) ||
             used != payload.size()) {
    fail("the payload is not one whole MessagePack value");
  }
}

Fields::~Fields() = default;

const Item& Fields::take(int type, const char* wanted) {
  const Item& item = items_[next_++];
  if (item.type != type) fail("'{}' must be {}", field_, wanted);
  return item;
}

bool Fields::enter_field(std::string_view name) {
  if (mode_ == Mode::counting) {
    ++count_;
    return false;
  }
  if (mode_ == Mode::encoding) {
    visit_text(name, false);
    return true;
  }
  field_ = name;
  for (std::size_t key = map_ + 1; key < items_[map_].after; key = items_[next_].after) {
    next_ = items_[key].after;
    if (items_[key].type == Item::text && text_of(items_[key]) == name) {
      return items_[next_].type != Item::nil;
    }
  }
  return false;
}

void Fields::visit_map(void* object, Lister list_fields) {
  if (mode_ == Mode::decoding) {
    const std::size_t outer = std::exchange(map_, next_);
    const std::size_t after = take(Item::map, "a map").after;
    list_fields(object, *this);
    map_ = outer;
    next_ = after;
    return;
  }
  mode_ = Mode::counting;
  count_ = 0;
  list_fields(object, *this);
  mode_ = Mode::encoding;
  pack(*out_, [&](auto& packer) { packer.pack_map(count_); });
  list_fields(object, *this);
}

std::size_t Fields::enter_array(std::size_t size) {
  if (mode_ == Mode::decoding) return take(Item::array, "an array").number;
  pack(*out_, [&](auto& packer) { packer.pack_array(size); });
  return size;
}

std::int64_t Fields::visit_integer(std::int64_t value, std::int64_t least, std::int64_t most) {
  if (mode_ == Mode::encoding) {
    pack(*out_, [&](auto& packer) { packer.pack_int64(value); });
    return value;
  }
  value = take(Item::integer, "an integer").number;
  if (value < least || value > most) fail("'{}' must be from {} to {}", field_, least, most);
  return value;
}

std::string_view Fields::visit_text(std::string_view value, bool binary) {
  if (mode_ == Mode::decoding) return text_of(take(Item::text, "a string"));
  pack(*out_, [&](auto& packer) {
    binary ? packer.pack_bin(value.size()) : packer.pack_str(value.size());
  });
  out_->append(value);
  return value;
}

void Fields::visit(bool& value) {
  if (mode_ == Mode::decoding) {
    value = take(Item::boolean, "true or false").number != 0;
  } else {
    pack(*out_, [&](auto& packer) { value ? packer.pack_true() : packer.pack_false(); });
  }
}

void Fields::visit(double& value) {
  if (mode_ == Mode::encoding) {
    pack(*out_, [&](auto& packer) { packer.pack_double(value); });
  } else if (items_[next_].type == Item::integer) {
    value = static_cast<double>(items_[next_++].number);
  } else {
    value = std::bit_cast<double>(take(Item::real, "a number").number);
  }
}

void Fields::visit(std::string& value) {
  const std::string_view text = visit_text(value, false);
  if (mode_ == Mode::decoding) value = text;
}

void Fields::visit(Bytes& value) {
  const std::string_view text = visit_text(value.view(), true);
  if (mode_ == Mode::decoding) value = payload_->slice(text);
}

// [first, last, first, last, ...], ascending.
void Fields::visit(RankSet& value) {
  std::vector<std::uint32_t> bounds;
  for (const auto& [first, end] : value.ranges()) bounds.insert(bounds.end(), {first, end - 1});
  visit(bounds);
  if (mode_ == Mode::encoding) return;
  if (bounds.size() % 2 != 0) fail("'{}' must hold pairs of first and last", field_);
  value = {};
  for (std::size_t i = 0; i < bounds.size(); i += 2) {
    const bool ascends = bounds[i] <= bounds[i + 1] && (i == 0 || bounds[i - 1] < bounds[i]);
    if (!ascends || bounds[i + 1] == UINT32_MAX) fail("the ranges of '{}' must ascend", field_);
    value.add_span(bounds[i], bounds[i + 1] + 1);
  }
}

// [first host, hosts, ranks on each, ...].
void Fields::visit(Placement& value) {
  std::vector<std::uint32_t> numbers;
  for (const Placement::Block& block : value.blocks()) {
    numbers.insert(numbers.end(), {block.first_host, block.hosts, block.ranks_each});
  }
  visit(numbers);
  if (mode_ == Mode::encoding) return;
  if (numbers.size() % 3 != 0) fail("'{}' must hold triples", field_);
  value = {};
  for (std::size_t i = 0; i < numbers.size(); i += 3) {
    value.append_block(numbers[i], numbers[i + 1], numbers[i + 2]);
  }
}

}  // namespace convene::wire
