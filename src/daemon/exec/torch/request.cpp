#include "daemon/exec/torch/request.h"

#include <cstring>

#include "common/base/error.h"
#include "common/base/limits.h"

namespace convene::exec::torch {
namespace {

constexpr std::int64_t kMagicNumber = 0x3C85F7CE;
// The limits of PyTorch's own server.
constexpr std::size_t kLongestKey = 8 * limits::kKiB;
constexpr std::size_t kLongestValue = 8 * limits::kMiB;
constexpr std::size_t kMostKeys = 128 * limits::kKiB;

// By Query: k is a key, v a value, and 4 or 8 a number of that size. After '*' the rest is a list.
constexpr std::string_view kArguments[] = {"4",  "kv",  "kvv", "k", "k8", "*k", "*k", "", "k", "kv",
                                           "*k", "*kv", "",    "4", "kv", "k",  "k",  "", "k8"};

// Once the bytes have run out it gives zeros.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  bool ran_out() const { return ran_out_; }
  std::size_t left() const { return rest_.size(); }

  template <class Number>
  Number number() {
    Number value = 0;
    const std::string_view bytes = take(sizeof value);
    if (!ran_out_) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  std::size_t length(std::string_view what, std::size_t most) {
    const auto value = number<std::uint64_t>();
    if (value > most) fail("the length of {} is {}, and the limit is {}", what, value, most);
    return value;
  }

  void argument(char kind, Request& request) {
    if (kind == 'k') request.keys.push_back(take(length("a key", kLongestKey)));
    if (kind == 'v') request.values.push_back(take(length("a value", kLongestValue)));
    if (kind == '4') request.number = number<std::uint32_t>();
    if (kind == '8') request.number = number<std::int64_t>();
  }

 private:
  std::string_view take(std::size_t count) {
    ran_out_ = ran_out_ || count > rest_.size();
    if (ran_out_) return {};
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
  bool ran_out_ = false;
};

}  // namespace

Query Parser::query_of(std::uint8_t code) {
  if (dialect_ == Dialect::unknown) {
    // An older client starts by adding itself to the count of ranks.
    const bool is_older = Query(code + 1) == Query::add;
    if (Query(code) != Query::validate && !is_older) fail("the caller is not PyTorch");
    dialect_ = is_older ? Dialect::without : Dialect::with_validate;
  }
  const std::size_t index = code + (dialect_ == Dialect::without ? 1 : 0);
  // PyTorch 2.0 and 2.1 mean different things by these two, and cannot be told apart.
  const bool is_ambiguous = dialect_ == Dialect::without &&
                            (Query(index) == Query::delete_key || Query(index) == Query::append);
  if (index >= std::size(kArguments) || is_ambiguous) fail("request {} is not served", code);
  return Query(index);
}

std::optional<Request> Parser::parse(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  Reader reader(bytes);
  Request request{query_of(reader.number<std::uint8_t>())};
  std::string_view arguments = kArguments[static_cast<std::size_t>(request.query)];
  std::size_t times = 1;
  if (arguments.starts_with('*')) {
    arguments.remove_prefix(1);
    times = reader.length("a list of keys", kMostKeys);
  }
  for (; times > 0 && !reader.ran_out(); --times) {
    for (const char kind : arguments) reader.argument(kind, request);
  }
  if (reader.ran_out()) return std::nullopt;
  if (request.query == Query::validate && request.number != kMagicNumber) {
    fail("the caller is not PyTorch");
  }
  request.size = bytes.size() - reader.left();
  return request;
}

}  // namespace convene::exec::torch
