#include "daemon/front/pmix/gate.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.h"
#include "daemon/front/pmix/admission/socket_owner.h"

namespace convene::pmix {
namespace {

constexpr std::size_t kMostStrays = 256;
constexpr int kAcceptsPerTurn = 64;

void set_option(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

}  // namespace

Gate::Gate(Fd listener, std::vector<Fd> waiting)
    : listener_(std::move(listener)), waiting_(std::move(waiting)) {
  set_nonblocking(listener_.get());
}

void Gate::open(std::size_t ranks, Admit admit) {
  most_waiting_ = ranks + kMostStrays;
  admit_ = std::move(admit);
}

void Gate::add_polls(std::vector<pollfd>& polls) const {
  for (const Fd& connection : waiting_) polls.push_back({connection.get(), POLLIN | POLLRDHUP, 0});
  polls.push_back({listener_.get(), POLLIN, 0});
}

void Gate::on_polled(std::span<const pollfd> polls) {
  for (std::size_t i = 0; i < waiting_.size(); ++i) {
    if (polls[i].revents != 0) examine(waiting_[i], polls[i].revents);
  }
  std::erase_if(waiting_, [](const Fd& connection) { return !connection; });
  if (polls.back().revents != 0) accept_all();
}

void Gate::accept_all() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    Fd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) {
      if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR) return;
      fail_errno("cannot accept a rank's PMIx connection");
    }
    if (owner_of_peer(connection.get()) != geteuid()) continue;
    if (waiting_.size() == most_waiting_) waiting_.erase(waiting_.begin());
    waiting_.push_back(std::move(connection));
  }
}

// Leaves `connection` open only if it is to wait on.
void Gate::examine(Fd& connection, short events) {
  char bytes[kLongestGreeting];
  const ssize_t got = recv(connection.get(), bytes, sizeof bytes, MSG_PEEK | MSG_DONTWAIT);
  if (got <= 0 || events != POLLIN) return connection.reset();

  const Greeting greeting = parse_greeting({bytes, static_cast<std::size_t>(got)});
  switch (greeting.state) {
    case Greeting::State::partial:
      return set_option(connection, SOL_SOCKET, SO_RCVLOWAT, static_cast<int>(greeting.size));
    case Greeting::State::whole:
      set_option(connection, SOL_SOCKET, SO_RCVLOWAT, 1);
      set_option(connection, IPPROTO_TCP, TCP_NODELAY, 1);
      admit_(greeting, connection);
      return connection.reset();
    case Greeting::State::refused:
      return connection.reset();
  }
}

}  // namespace convene::pmix
