#include "client/fabric/basics.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>

namespace convene::fabric {
namespace {
thread_local char latest_error[512];
}  // namespace

Failure current_failure(int status) {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const std::bad_alloc&) {
    return Failure(status, "out of memory");
  } catch (const std::exception& error) {
    return Failure(status, "{}", error.what());
  } catch (...) {
    return Failure(status, "an exception of unknown type");
  }
}

int remember(const Failure& failure) {
  *fmt::format_to_n(latest_error, sizeof latest_error - 1, "{}", failure.what()).out = '\0';
  return failure.status();
}

const char* last_error() {
  return latest_error;
}

Nanos now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 * kMillisecond + time.tv_nsec;
}

Nanos deadline_after(int milliseconds) {
  return milliseconds < 0 ? kNever : now() + milliseconds * kMillisecond;
}

size_t total_size(Pieces pieces) {
  size_t total = 0;
  for (const Buffer& piece : pieces) {
    if (__builtin_add_overflow(total, piece.size, &total)) return SIZE_MAX;
  }
  return total;
}

bool on_host(Pieces pieces) {
  return std::all_of(pieces.begin(), pieces.end(),
                     [](const Buffer& piece) { return piece.memory == CONVENE_MEMORY_HOST; });
}

char* gather(Pieces pieces, char* to) {
  for (const Buffer& piece : pieces) {
    to = std::copy_n(static_cast<const char*>(piece.data), piece.size, to);
  }
  return to;
}

Block Block::copy_of(Pieces pieces) {
  Block copy(total_size(pieces));
  gather(pieces, copy.data());
  return copy;
}

std::thread start_thread(const char* name, std::function<void()> body) {
  struct Masked {
    sigset_t before{};
    Masked() {
      sigset_t blocked;
      sigfillset(&blocked);
      for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
      pthread_sigmask(SIG_BLOCK, &blocked, &before);
    }
    ~Masked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } masked;
  std::thread thread(std::move(body));
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace convene::fabric
