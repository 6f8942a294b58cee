#include "daemon/net/dialer.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/network.h"
#include "daemon/travel/version.h"

namespace convene::net {
namespace {

constexpr Millis kHeadStart = 50;  // of each address over the next
constexpr Millis kRetryDelay = 200;

}  // namespace

Dialer::Dialer(io::Loop& loop, std::string secret, Call call, std::function<void(Outcome)> on_done)
    : loop_(loop),
      secret_(std::move(secret)),
      call_(std::move(call)),
      on_done_(std::move(on_done)),
      next_(loop, [this] { try_next_address(); }),
      deadline_(loop, [this] { give_up(); }) {
  deadline_.start(call_.patience);
  next_.soon();
}

void Dialer::try_next_address() {
  const std::vector<std::string>& addresses = call_.target.addresses;
  if (tried_ == addresses.size()) {
    if (!attempts_.empty()) return;
    if (++rounds_ == call_.rounds) return give_up();
    tried_ = 0;
    return next_.start(kRetryDelay * rounds_);
  }
  const std::string& address = addresses[tried_++];
  Fd socket = begin_connecting(address, call_.target.port);
  if (!socket) return on_failure(address, describe_errno(errno));
  problems_[address] = "no answer";
  const auto on_answer = [this, &address](const wire::Frame& frame) {
    const std::shared_ptr<Link> link = attempts_.extract(address).mapped();
    link->hold_frames();
    loop_.discard(link);  // keeps it alive until its callback has returned
    finish({link, frame});
  };
  attempts_[address] = std::make_shared<Link>(
      loop_, std::move(socket), Cipher::Side::child, secret_,
      Link::Handlers{
          on_answer, [this, &address](const std::string& why) { on_failure(address, why); },
          [this, &address] { on_established(address); }, [this] { has_other_secret_ = true; }});
  next_.start(kHeadStart);
}

void Dialer::on_failure(const std::string& address, const std::string& why) {
  problems_[address] = why;
  if (auto attempt = attempts_.extract(address)) loop_.discard(std::move(attempt.mapped()));
  next_.soon();
}

void Dialer::on_established(const std::string& address) {
  next_.cancel();
  std::erase_if(attempts_, [&](const auto& attempt) { return attempt.first != address; });
  call_.hello.version = travel::kVersion;
  attempts_.at(address)->send(call_.hello);
  deadline_.start(call_.patience_once_heard);
}

void Dialer::give_up() {
  std::vector<std::string> parts;
  for (const auto& [address, why] : problems_)
    parts.push_back(fmt::format("{} ({})", address, why));
  const bool is_refused = !problems_.empty() &&
                          problems_[call_.target.addresses.front()] == describe_errno(ECONNREFUSED);
  finish({.problem = fmt::format("cannot reach the parent daemon on port {} at {}",
                                 call_.target.port, join(parts, ", ")),
          .nothing_listens = is_refused,
          .has_other_secret = has_other_secret_,
          .attempts = join(parts, ", ")});
}

void Dialer::finish(Outcome outcome) {
  next_.cancel();
  deadline_.cancel();
  attempts_.clear();
  on_done_(std::move(outcome));
}

}  // namespace convene::net
