#include "client/fabric/shared/job.h"

#include <map>
#include <utility>

namespace convene::fabric {
namespace {

constexpr Nanos kDeadRanksLifetime = 200 * kMillisecond;

void check(int status, std::string_view what) {
  if (status != CONVENE_OK) throw Failure(status, "cannot {}: {}", what, convene_last_error());
}

// A key keeps its value, so a fabric that is opened again needs a new one: every rank's Nth fabric
// of a name meets the others' Nth.
std::string next_key(const std::string& fabric_name) {
  static std::mutex mutex;
  static std::map<std::string, unsigned> opened;
  const std::lock_guard lock(mutex);
  return fmt::format("fabric.{}.{}", fabric_name, opened[fabric_name]++);
}

// Skips the keys of the programs that ran in this rank before, as in a script.
std::string unused_key(convene_t* client, const std::string& fabric_name) {
  while (true) {
    std::string key = next_key(fabric_name);
    const void* value = nullptr;
    const int status = convene_get(client, convene_rank(client), key.c_str(), &value, nullptr);
    if (status == CONVENE_ERR_NOT_FOUND) return key;
    check(status, "look for this rank's earlier fabrics");
  }
}

}  // namespace

Job::Job(convene_t* client, const std::string& fabric_name)
    : client_(client), fabric_name_(fabric_name) {}

Job::~Job() {
  withdraw();
  std::unique_lock lock(mutex_);
  ending_ = true;
  lock.unlock();
  changed_.notify_one();
  if (asker_.joinable()) asker_.join();
}

void Job::announce(Transports transports, std::vector<Contact::Worker> workers) {
  if (client_ == nullptr) return;
  const char* host = nullptr;
  check(convene_attribute(client_, rank(), "host", &host), "learn this rank's host");
  contact_ = {host, std::move(transports), std::move(workers)};
  const std::string card = contact_.encode();
  key_ = unused_key(client_, fabric_name_);
  check(convene_put(client_, CONVENE_GLOBAL, key_.c_str(), card.data(), card.size()),
        "publish the fabric's address");
  check(convene_commit(client_), "publish the fabric's address");
}

Job::Inquiry Job::locate(uint32_t rank) {
  convene_request_t* request = nullptr;
  check(convene_get_nb(client_, rank, key_.c_str(), &request), "ask for its address");
  return {request, convene_request_free};
}

std::optional<Contact> Job::answer(const Inquiry& inquiry) const {
  const int status = convene_wait(inquiry.get(), 0);
  if (status == CONVENE_ERR_TIMEOUT) return std::nullopt;
  if (status == CONVENE_ERR_NOT_FOUND || status == CONVENE_ERR_RANK_GONE) {
    throw Failure(CONVENE_ERR_RANK_GONE, "it ended without opening the fabric");
  }
  check(status, "get its address");
  const void* value = nullptr;
  size_t size = 0;
  check(convene_request_value(inquiry.get(), &value, &size), "get its address");
  return Contact::decode({static_cast<const char*>(value), size});
}

bool Job::is_dead(uint32_t rank) {
  const std::lock_guard lock(mutex_);
  if (now() >= next_query_) {
    if (!asker_.joinable()) {
      asker_ = start_thread("convene-deaths", [this] { follow_deaths(); });
    }
    next_query_ = kNever;
    changed_.notify_one();
  }
  return std::binary_search(dead_.begin(), dead_.end(), rank);
}

void Job::follow_deaths() {
  std::vector<uint32_t> dead(size());
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return ending_ || next_query_ == kNever; });
    if (ending_) return;
    lock.unlock();
    size_t count = 0;
    const int status = convene_dead_ranks(client_, dead.data(), dead.size(), &count);
    lock.lock();
    if (status == CONVENE_OK) dead_.assign(dead.data(), dead.data() + std::min(count, dead.size()));
    next_query_ = now() + kDeadRanksLifetime;
  }
}

convene_t* Job::client_for(std::string_view name) const {
  if (client_ != nullptr) return client_;
  throw Failure(CONVENE_ERR_INVALID, "the name '{}' needs a fabric opened with a client", name);
}

void Job::publish(std::string_view name, std::string_view url) {
  check(convene_publish(client_for(name), std::string(name).c_str(), url.data(), url.size()),
        fmt::format("publish the name '{}'", name));
  const std::lock_guard lock(mutex_);
  published_ = name;
}

void Job::withdraw() {
  std::unique_lock lock(mutex_);
  const std::string name = std::exchange(published_, {});
  lock.unlock();
  if (!name.empty()) convene_unpublish(client_, name.c_str());
}

std::string Job::lookup(std::string_view name, int milliseconds) {
  const void* url = nullptr;
  size_t size = 0;
  check(convene_lookup(client_for(name), std::string(name).c_str(), milliseconds, &url, &size),
        fmt::format("find a server named '{}'", name));
  return {static_cast<const char*>(url), size};
}

}  // namespace convene::fabric
