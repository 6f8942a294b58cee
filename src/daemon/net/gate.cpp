#include "daemon/net/gate.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/os/network.h"
#include "common/os/system.h"

namespace convene::net {
namespace {

constexpr std::size_t kMostStrangers = 256;
constexpr Millis kHandshakeDeadline = 15000;

}  // namespace

Gate::Gate(io::Loop& loop, Fd listener, std::string secret, OnArrival on_arrival)
    : loop_(loop),
      secret_(std::move(secret)),
      on_arrival_(std::move(on_arrival)),
      port_(local_port(listener.get())),
      listener_(
          loop, std::move(listener), [this](Fd socket) { on_connection(std::move(socket)); },
          [this](int) { evict_one(); }),
      patience_(loop, [this] { evict_overdue(); }) {}

void Gate::on_connection(Fd socket) {
  if (strangers_.size() >= kMostStrangers) evict_one();
  const auto stranger = strangers_.insert(strangers_.end(), {nullptr, monotonic_millis()});
  const auto on_frame = [this, stranger](const wire::Frame& frame) {
    if (!frame.is<wire::Hello>()) return drop(stranger);
    auto hello = frame.as<wire::Hello>();
    const std::shared_ptr<Link> link = stranger->link;
    strangers_.erase(stranger);
    loop_.discard(link);  // keeps it alive until its callback has returned
    on_arrival_(link, std::move(hello));
  };
  const auto on_closed = [this, stranger](const std::string& why) {
    log(LogLevel::warn, "dropped a connection to the tree's port: {}", why);
    drop(stranger);
  };
  Link::Handlers handlers{on_frame, on_closed};
  if (on_other_secret_)
    handlers.on_other_secret = [this, stranger] {
      on_other_secret_(peer_address(stranger->link->fd()));
    };
  stranger->link = std::make_shared<Link>(loop_, std::move(socket), Cipher::Side::parent, secret_,
                                          std::move(handlers));
  if (!patience_.is_pending()) patience_.start(kHandshakeDeadline);
}

// The oldest that has not even greeted, but never a newcomer, since a greeting can be a recording.
// A real daemon that is evicted calls again.
void Gate::evict_one() {
  if (strangers_.empty()) return;
  const auto newcomers = std::next(strangers_.begin(), std::ssize(strangers_) / 2);
  const auto mute = std::find_if(strangers_.begin(), newcomers,
                                 [](const Stranger& each) { return !each.link->is_established(); });
  drop(mute != newcomers ? mute : strangers_.begin());
}

void Gate::evict_overdue() {
  const Millis now = monotonic_millis();
  while (!strangers_.empty() && now - strangers_.front().since >= kHandshakeDeadline) {
    drop(strangers_.begin());
  }
  if (!strangers_.empty()) patience_.start(strangers_.front().since + kHandshakeDeadline - now + 1);
}

void Gate::drop(StrangerAt stranger) {
  stranger->link->close();
  loop_.discard(std::move(stranger->link));
  strangers_.erase(stranger);
}

}  // namespace convene::net
