// The requests of c10d's TCPStore, through which PyTorch's ranks find each other. Each is one byte
// for its kind, and then its arguments. Numbers are in the host's byte order, and a text or a list
// starts with its length in 8 bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace convene::exec::torch {

// In the order of their codes.
enum class Query : std::uint8_t {
  validate,
  set,
  compare_set,
  get,
  add,
  check,
  wait,
  count_keys,
  delete_key,
  append,
  multi_get,
  multi_set,
  cancel_wait,
  ping,
  queue_push,
  queue_pop,
  queue_length,
  list_keys,
  barrier,
};

struct Request {
  Query query;
  std::vector<std::string_view> keys;  // these point into the bytes that were parsed
  std::vector<std::string_view> values;
  std::int64_t number = 0;
  std::size_t size = 0;  // on the wire
};

// One for each connection.
class Parser {
 public:
  // The request at the start of `bytes`, if all of it is there. Throws if it is none, or too large.
  std::optional<Request> parse(std::string_view bytes);

 private:
  Query query_of(std::uint8_t code);

  // From PyTorch 2.2 on, a client starts with `validate`, which moved the other codes up by one.
  enum class Dialect : std::uint8_t { unknown, with_validate, without } dialect_ = Dialect::unknown;
};

}  // namespace convene::exec::torch
