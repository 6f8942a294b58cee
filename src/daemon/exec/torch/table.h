// What PyTorch's store holds, and how it answers each request. No sockets are involved here.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "daemon/exec/torch/request.h"

namespace convene::exec::torch {

using ClientId = std::uint64_t;

class Table {
 public:
  // Replies go through `send`, which must not throw or call back.
  using Send = std::function<void(ClientId, std::string_view)>;
  explicit Table(Send send) : send_(std::move(send)) {}

  // Throws if the request cannot be met, since the protocol has no reply for that.
  void serve(ClientId client, const Request& request);
  void stop_waiting(ClientId client);
  // Roughly the memory that it takes.
  std::size_t size() const { return size_; }

 private:
  using Key = std::string_view;
  template <class Value>
  using ByKey = std::map<std::string, Value, std::less<>>;

  template <class Number>
  void send_number(ClientId client, Number number);
  void send_text(ClientId client, std::string_view text);

  bool has(Key key) const { return values_.contains(key) || queues_.contains(key); }
  std::string_view get(Key key) const;
  std::string& entry(Key key);
  void put(Key key, std::string_view value);
  void append(Key key, std::string_view value);
  std::int64_t add(Key key, std::int64_t amount);
  bool erase(Key key);
  void compare_set(ClientId client, Key key, std::string_view expected, std::string_view desired);
  void push(Key key, std::string_view value);
  void pop(ClientId client, Key key);
  void wait(ClientId client, const std::vector<Key>& keys);
  void enter_barrier(ClientId client, Key key, std::int64_t members);
  void await(ClientId client, Key key);
  void wake(Key key, std::size_t most = SIZE_MAX);

  Send send_;
  ByKey<std::string> values_;
  ByKey<std::deque<std::string>> queues_;  // none is empty
  ByKey<std::set<ClientId>> waiters_;      // nor is any of these
  std::map<ClientId, std::set<std::string>> awaited_;
  std::size_t size_ = 0;
};

}  // namespace convene::exec::torch
