#include "client/fabric/base/thread.h"

#include <pthread.h>

#include <csignal>

namespace convene::fabric {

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
