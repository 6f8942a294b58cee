#include "client/display/json.h"

#define JSON_NO_IO
#include <nlohmann/json.hpp>

#include "common/base/limits.h"

namespace convene {

using Tree = nlohmann::ordered_json;

struct Json::Value {
  Tree tree;
};

template <class Source>
Json Json::from(Source&& source) {
  auto value = std::make_unique<Value>();
  value->tree = std::forward<Source>(source);
  return Json(std::move(value));
}

Json::Json(std::unique_ptr<Value> value) : value_(std::move(value)) {}
Json::Json() : Json(from(nullptr)) {}
Json::Json(bool value) : Json(from(value)) {}
Json::Json(std::int64_t value) : Json(from(value)) {}
Json::Json(double value) : Json(from(value)) {}
Json::Json(std::string_view text) : Json(from(std::string(text))) {}
Json::Json(const Json& other) : Json(from(other.value_->tree)) {}
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  value_.swap(other.value_);
  return *this;
}

Json Json::object(std::initializer_list<Member> members) {
  Json made = from(Tree::object());
  for (const auto& [name, value] : members) made.set(name, value);
  return made;
}

Json Json::array() {
  return from(Tree::array());
}

Json& Json::set(std::string_view name, Json value) {
  value_->tree[std::string(name)] = std::move(value.value_->tree);
  return *this;
}

Json& Json::push(Json value) {
  value_->tree.push_back(std::move(value.value_->tree));
  return *this;
}

std::string Json::dump() const {
  return value_->tree.dump(-1, ' ', /*ensure_ascii=*/true, Tree::error_handler_t::replace) + '\n';
}

Json Json::parse(std::string_view text) {
  // Copying a value recurses, so what nests too deeply is left out.
  const auto is_shallow = [](int depth, Tree::parse_event_t, Tree&) {
    return depth <= static_cast<int>(limits::kNesting);
  };
  Tree tree = Tree::parse(text, is_shallow, /*allow_exceptions=*/false);
  return tree.is_discarded() ? Json() : from(std::move(tree));
}

Json Json::operator[](std::string_view name) const {
  const auto found = value_->tree.find(std::string(name));
  return found != value_->tree.end() ? from(*found) : Json();
}

bool Json::is_null() const {
  return value_->tree.is_null();
}

bool Json::is_true() const {
  return value_->tree == true;
}

std::vector<Json> Json::elements() const {
  std::vector<Json> all;
  if (!value_->tree.is_array()) return all;
  for (const Tree& element : value_->tree) all.push_back(from(element));
  return all;
}

std::string Json::text() const {
  return value_->tree.is_string() ? value_->tree.get<std::string>() : std::string();
}

std::int64_t Json::integer() const {
  return value_->tree.is_number_integer() ? value_->tree.get<std::int64_t>() : 0;
}

}  // namespace convene
