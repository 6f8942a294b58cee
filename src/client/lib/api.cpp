// The C interface: no exception gets past this file.
#include <convene/convene.h>
#include <pthread.h>

#include "client/lib/arguments.h"
#include "client/lib/client.h"
#include "common/base/text.h"

using namespace convene;
using namespace convene::client;

// Shared, so that finalizing cannot free a client under a waiting thread or a request.
struct convene_client {
  std::shared_ptr<Client> client;
};

struct convene_request {
  std::shared_ptr<Client> client;
  CallPtr call;
};

namespace {

constexpr std::size_t kLongestAbortMessage = 4 * limits::kKiB;

thread_local char last_error[512];

int report(Status status, std::string_view message) {
  if (status == Status::ok) return CONVENE_OK;
  if (message.empty()) message = convene_strerror(static_cast<int>(status));
  last_error[message.copy(last_error, sizeof last_error - 1)] = '\0';
  return static_cast<int>(status);
}

// A thread cancelled inside a call would leave the others without a reader.
class CancellationOff {
 public:
  CancellationOff() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~CancellationOff() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

template <class Action>
int guarded(Action action) {
  const CancellationOff cancellation_off;
  try {
    action();
    return CONVENE_OK;
  } catch (const Failure& failure) {
    return report(failure.status(), failure.what());
  } catch (const std::exception& error) {
    return report(Status::system, error.what());
  }
}

template <class Action>
int with_client(convene_t* client, Action action) {
  return guarded([&] {
    const std::shared_ptr<Client> held = required(client, "client").client;
    Lock lock = held->lock();
    action(*held, lock);
  });
}

// Cleared first, so that a failed call leaves no stale value.
class ValueOut {
 public:
  ValueOut(const void** value, size_t* size) : value_(required(value, "value")), size_(size) {
    set({});
  }
  void set(std::string_view lent) {
    value_ = lent.data();
    if (size_ != nullptr) *size_ = lent.size();
  }

 private:
  const void*& value_;
  size_t* size_;
};

std::string_view attribute_of(Client& client, Lock& lock, uint32_t rank, const char* name) {
  const wire::Attribute request{checked_rank(rank, client.size()),
                                std::string(checked_key(name, "name"))};
  return client.ask(lock, request, client.timeout());
}

template <class Start>
int start_request(convene_t* handle, convene_request_t** request, Start start) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    required(request, "request") = nullptr;
    auto made = std::make_unique<convene_request>(convene_request{handle->client});
    made->call = start(client, lock);
    client.hand_out(lock, *made->call);
    *request = made.release();
  });
}

}  // namespace

int convene_init(convene_t** client) {
  return guarded([&] {
    required(client, "client") = nullptr;
    *client = new convene_client{std::make_shared<Client>()};
  });
}

int convene_finalize(convene_t* handle) {
  const int status = with_client(handle, [](Client& client, Lock& lock) { client.finalize(lock); });
  // Guarded because it closes descriptors, which is a cancellation point.
  guarded([&] { delete handle; });
  return status;
}

int convene_abort(convene_t* handle, int status, const char* message) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    const std::string_view text = message != nullptr ? message : "";
    const wire::Abort request{status, std::string(text.substr(0, kLongestAbortMessage))};
    client.ask(lock, request, client.timeout());
  });
}

const char* convene_strerror(int status) {
  switch (status) {
    case CONVENE_OK:
      return "success";
    case CONVENE_ERR_INVALID:
      return "invalid argument";
    case CONVENE_ERR_NOT_FOUND:
      return "no such key, name or attribute";
    case CONVENE_ERR_SCOPE:
      return "the key's scope hides it from this host";
    case CONVENE_ERR_TIMEOUT:
      return "the time limit passed";
    case CONVENE_ERR_RANK_GONE:
      return "a rank that the call needs has ended";
    case CONVENE_ERR_JOB_ENDING:
      return "the job is ending";
    case CONVENE_ERR_LIMIT:
      return "past a limit";
    case CONVENE_ERR_EXISTS:
      return "the name is already published";
    case CONVENE_ERR_SPAWN:
      return "the new job could not be started";
    case CONVENE_ERR_PROTOCOL:
      return "protocol error";
    case CONVENE_ERR_DENIED:
      return "the daemon refused this process";
    case CONVENE_ERR_UNREACHABLE:
      return "the daemon cannot be reached";
    case CONVENE_ERR_SYSTEM:
      return "out of memory, descriptors or threads";
    default:
      return "unknown status";
  }
}

const char* convene_last_error(void) {
  return last_error;
}

uint32_t convene_rank(const convene_t* client) {
  return client != nullptr ? client->client->rank() : 0;
}

uint32_t convene_size(const convene_t* client) {
  return client != nullptr ? client->client->size() : 0;
}

int convene_put(convene_t* handle, convene_scope_t scope, const char* key, const void* value,
                size_t size) {
  return with_client(handle, [&](Client& client, Lock&) {
    client.put(checked_scope(scope), checked_key(key, "key"), checked_bytes(value, size));
  });
}

int convene_commit(convene_t* handle) {
  return with_client(handle, [](Client& client, Lock& lock) { client.commit(lock); });
}

int convene_fence(convene_t* handle, const uint32_t* ranks, size_t count, unsigned flags) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    client.fence(lock, checked_members(ranks, count, client.rank(), client.size()),
                 checked_fence_flags(flags));
  });
}

int convene_get(convene_t* handle, uint32_t rank, const char* key, const void** value,
                size_t* size) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    ValueOut out(value, size);
    out.set(client.get(lock, checked_rank(rank, client.size()), checked_key(key, "key")));
  });
}

int convene_set_timeout(convene_t* handle, int milliseconds) {
  return with_client(
      handle, [&](Client& client, Lock&) { client.set_timeout(checked_timeout(milliseconds)); });
}

int convene_fence_nb(convene_t* handle, const uint32_t* ranks, size_t count, unsigned flags,
                     convene_request_t** request) {
  return start_request(handle, request, [&](Client& client, Lock& lock) {
    return client.start_fence(lock, checked_members(ranks, count, client.rank(), client.size()),
                              checked_fence_flags(flags));
  });
}

int convene_get_nb(convene_t* handle, uint32_t rank, const char* key, convene_request_t** request) {
  return start_request(handle, request, [&](Client& client, Lock&) {
    return client.start_get(checked_rank(rank, client.size()), checked_key(key, "key"));
  });
}

int convene_wait(convene_request_t* request, int milliseconds) {
  int outcome = CONVENE_OK;
  const int status = guarded([&] {
    const auto& [client, call] = required(request, "request");
    Lock lock = client->lock();
    outcome = client->await(lock, *call, checked_timeout(milliseconds))
                  ? report(call->status, call->message)
                  : report(Status::timeout, "the request has not finished");
  });
  return status != CONVENE_OK ? status : outcome;
}

int convene_request_value(const convene_request_t* request, const void** value, size_t* size) {
  return guarded([&] {
    ValueOut out(value, size);
    const auto& [client, call] = required(request, "request");
    const Lock lock = client->lock();
    if (!call->done) refuse(Status::timeout, "the request has not finished");
    if (call->status != Status::ok) throw Failure(call->status, call->message);
    if (call->value.data() == nullptr) refuse(Status::invalid, "a fence has no value");
    out.set(call->value);
  });
}

void convene_request_free(convene_request_t* request) {
  if (request == nullptr) return;
  guarded([&] {
    const std::unique_ptr<convene_request> owned(request);
    const Lock lock = owned->client->lock();
    owned->client->take_back(*owned->call);
  });
}

int convene_fd(convene_t* handle) {
  int fd = -1;
  const int status =
      with_client(handle, [&](Client& client, Lock&) { fd = client.poll_descriptor(); });
  return status != CONVENE_OK ? status : fd;
}

int convene_attribute(convene_t* handle, uint32_t rank, const char* name, const char** value) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    required(value, "value") = nullptr;
    *value = attribute_of(client, lock, rank, name).data();
  });
}

int convene_attribute_u32(convene_t* handle, uint32_t rank, const char* name, uint32_t* value) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    uint32_t& out = required(value, "value");
    const auto number = parse_number<uint32_t>(attribute_of(client, lock, rank, name));
    if (!number) refuse(Status::invalid, "the attribute '{}' is not a number", name);
    out = *number;
  });
}

int convene_dead_ranks(convene_t* handle, uint32_t* ranks, size_t capacity, size_t* count) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    size_t& found = required(count, "count") = 0;
    if (capacity > 0) required(ranks, "ranks");
    const auto dead = RankSet::parse(client.ask(lock, wire::DeadRanks{}, client.timeout()));
    if (!dead) refuse(Status::protocol, "the daemon's list of ranks is malformed");
    for (const Rank rank : *dead) {
      if (found < capacity) ranks[found] = rank;
      ++found;
    }
  });
}

int convene_dead_ranks_nb(convene_t* handle, uint32_t at_least, convene_request_t** request) {
  return start_request(handle, request, [&](Client& client, Lock&) {
    return client.start(wire::DeadRanks{at_least});
  });
}

int convene_publish(convene_t* handle, const char* name, const void* value, size_t size) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    if (size > limits::kNameValue) {
      refuse(Status::limit, "a name's value has at most {} bytes", limits::kNameValue);
    }
    const wire::Publish request{std::string(checked_key(name, "name")),
                                Bytes::borrow(checked_bytes(value, size))};
    client.ask(lock, request, client.timeout());
  });
}

int convene_unpublish(convene_t* handle, const char* name) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    client.ask(lock, wire::Unpublish{std::string(checked_key(name, "name"))}, client.timeout());
  });
}

int convene_lookup(convene_t* handle, const char* name, int milliseconds, const void** value,
                   size_t* size) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    ValueOut out(value, size);
    const wire::Lookup request{std::string(checked_key(name, "name")),
                               checked_timeout(milliseconds)};
    out.set(client.ask(lock, request, request.timeout));
  });
}

int convene_spawn(convene_t* handle, const convene_program_t* programs, size_t count,
                  const char** job) {
  return with_client(handle, [&](Client& client, Lock& lock) {
    if (job != nullptr) *job = nullptr;
    const std::string_view id = client.ask(lock, checked_spawn(programs, count), client.timeout());
    if (job != nullptr) *job = id.data();
  });
}
