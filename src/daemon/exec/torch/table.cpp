#include "daemon/exec/torch/table.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::exec::torch {
namespace {

// The replies of one byte.
constexpr std::uint8_t kReady = 0;
constexpr std::uint8_t kNotReady = 1;
constexpr std::uint8_t kWaitIsOver = 0;
constexpr std::uint8_t kWaitIsCancelled = 1;

// Of one entry in any of the containers, with room for their own overhead.
std::size_t cost_of(std::string_view key) {
  return 2 * key.size() + 256;
}

}  // namespace

template <class Number>
void Table::send_number(ClientId client, Number number) {
  send_(client, {reinterpret_cast<const char*>(&number), sizeof number});
}

void Table::send_text(ClientId client, std::string_view text) {
  send_number<std::uint64_t>(client, text.size());
  send_(client, text);
}

void Table::serve(ClientId client, const Request& request) {
  const auto& [query, keys, values, number, size] = request;
  const auto is_set = [this](Key key) { return has(key); };
  switch (query) {
    case Query::validate:
      return;
    case Query::ping:
      return send_number(client, static_cast<std::uint32_t>(number));
    case Query::set:
    case Query::multi_set:
      for (std::size_t i = 0; i < keys.size(); ++i) put(keys[i], values[i]);
      for (const Key key : keys) wake(key);
      return;
    case Query::get:
    case Query::multi_get:
      for (const Key key : keys) send_text(client, get(key));
      return;
    case Query::compare_set:
      return compare_set(client, keys[0], values[0], values[1]);
    case Query::add:
      send_number(client, add(keys[0], number));
      return wake(keys[0]);
    case Query::append:
      return append(keys[0], values[0]);
    case Query::delete_key:
      return send_number<std::int64_t>(client, erase(keys[0]) ? 1 : 0);
    case Query::check:
      return send_number(client, std::ranges::all_of(keys, is_set) ? kReady : kNotReady);
    case Query::wait:
      return wait(client, keys);
    case Query::cancel_wait:
      stop_waiting(client);
      return send_number(client, kWaitIsCancelled);
    case Query::barrier:
      return enter_barrier(client, keys[0], number);
    case Query::count_keys:
      return send_number(client, std::ssize(values_));
    case Query::list_keys:
      send_number(client, std::ssize(values_));
      for (const auto& each : values_) send_text(client, each.first);
      return;
    case Query::queue_push:
      return push(keys[0], values[0]);
    case Query::queue_pop:
      return pop(client, keys[0]);
    case Query::queue_length:
      const auto queue = queues_.find(keys[0]);
      return send_number(client, queue != queues_.end() ? std::ssize(queue->second) : 0);
  }
}

std::string_view Table::get(Key key) const {
  const auto found = values_.find(key);
  return found != values_.end() ? found->second : std::string_view();
}

std::string& Table::entry(Key key) {
  const auto [place, is_new] = values_.try_emplace(std::string(key));
  if (is_new) size_ += cost_of(key);
  return place->second;
}

void Table::put(Key key, std::string_view value) {
  std::string fresh(value);
  fresh.swap(entry(key));
  size_ = size_ + value.size() - fresh.size();
}

void Table::append(Key key, std::string_view value) {
  entry(key) += value;
  size_ += value.size();
  wake(key);
}

std::int64_t Table::add(Key key, std::int64_t amount) {
  const auto before = values_.contains(key) ? parse_number<std::int64_t>(get(key)) : 0;
  std::int64_t sum = 0;
  if (!before || __builtin_add_overflow(*before, amount, &sum)) {
    fail("cannot add {} to the value of '{}'", amount, excerpt(key));
  }
  put(key, std::to_string(sum));
  return sum;
}

bool Table::erase(Key key) {
  const auto found = values_.find(key);
  if (found == values_.end()) return false;
  size_ -= cost_of(key) + found->second.size();
  values_.erase(found);
  return true;
}

// For a missing key, PyTorch's own server answers with the value that was expected.
void Table::compare_set(ClientId client, Key key, std::string_view expected,
                        std::string_view desired) {
  if (get(key) == expected) put(key, desired);
  if (!values_.contains(key)) return send_text(client, expected);
  send_text(client, get(key));
  wake(key);
}

void Table::push(Key key, std::string_view value) {
  queues_[std::string(key)].emplace_back(value);
  size_ += 4 * cost_of(key) + value.size();  // a deque starts with a whole block
  wake(key, 1);
}

void Table::pop(ClientId client, Key key) {
  const auto found = queues_.find(key);
  if (found == queues_.end()) return send_number<std::int64_t>(client, 0);
  std::deque<std::string>& queue = found->second;
  send_number(client, std::ssize(queue));
  send_text(client, queue.front());
  size_ -= 4 * cost_of(key) + queue.front().size();
  queue.pop_front();
  if (queue.empty()) queues_.erase(found);
}

void Table::wait(ClientId client, const std::vector<Key>& keys) {
  stop_waiting(client);
  for (const Key key : keys) {
    if (!has(key)) await(client, key);
  }
  if (!awaited_.contains(client)) send_number(client, kWaitIsOver);
}

void Table::enter_barrier(ClientId client, Key key, std::int64_t members) {
  stop_waiting(client);
  await(client, key);
  if (add(key, 1) >= members) wake(key);
}

void Table::await(ClientId client, Key key) {
  if (!awaited_[client].emplace(key).second) return;
  waiters_[std::string(key)].insert(client);
  size_ += cost_of(key);
}

void Table::wake(Key key, std::size_t most) {
  const auto found = waiters_.find(key);
  if (found == waiters_.end()) return;
  std::set<ClientId>& clients = found->second;
  for (; most > 0 && !clients.empty(); --most) {
    const auto awaited = awaited_.find(clients.extract(clients.begin()).value());
    awaited->second.erase(found->first);
    size_ -= cost_of(key);
    if (awaited->second.empty()) send_number(awaited_.extract(awaited).key(), kWaitIsOver);
  }
  if (clients.empty()) waiters_.erase(found);
}

void Table::stop_waiting(ClientId client) {
  const auto awaited = awaited_.extract(client);
  if (!awaited) return;
  for (const std::string& key : awaited.mapped()) {
    const auto found = waiters_.find(key);
    found->second.erase(client);
    if (found->second.empty()) waiters_.erase(found);
    size_ -= cost_of(key);
  }
}

}  // namespace convene::exec::torch
