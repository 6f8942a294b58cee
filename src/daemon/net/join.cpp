#include "daemon/net/join.h"

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/network.h"

namespace convene::net {
namespace {

constexpr Millis kHeadStart = 50;  // of each address over the next
constexpr Millis kRetryDelay = 200;
constexpr int kMostRounds = 5;

// Races connections to all of a daemon's addresses, since some of them may lead nowhere. The first
// to prove that it holds the secret wins.
class Dialer {
 public:
  Dialer(io::Loop& loop, std::string secret, wire::Hello hello)
      : loop_(loop),
        secret_(std::move(secret)),
        hello_(std::move(hello)),
        next_(loop, [this] { try_next_address(); }),
        deadline_(loop, [this] { give_up(); }) {}

  // Gives the link and the first frame on it.
  std::pair<std::shared_ptr<Link>, wire::Frame> call(wire::Redirect target, Millis patience) {
    target_ = std::move(target);
    prefer_address_that_ssh_came_from();
    deadline_.start(patience);
    next_.soon();
    loop_.run();
    return {winner_, answer_};
  }

 private:
  void prefer_address_that_ssh_came_from() {
    const char* connection = getenv("SSH_CONNECTION");
    if (connection == nullptr) return;
    std::stable_partition(
        target_.addresses.begin(), target_.addresses.end(),
        [&](const std::string& address) { return address == split(connection, ' ').front(); });
  }

  void try_next_address() {
    if (tried_ == target_.addresses.size()) {
      if (!attempts_.empty()) return;
      if (++rounds_ == kMostRounds) give_up();
      tried_ = 0;
      return next_.start(kRetryDelay * rounds_);
    }
    const std::string& address = target_.addresses[tried_++];
    Fd socket = begin_connecting(address, target_.port);
    if (!socket) return on_failure(address, describe_errno(errno));
    problems_[address] = "no answer";
    attempts_[address] = std::make_shared<Link>(
        loop_, std::move(socket), Cipher::Side::child, secret_,
        Link::Handlers{[this](const wire::Frame& frame) { on_answer(frame); },
                       [this, &address](const std::string& why) { on_failure(address, why); },
                       [this, &address] { on_established(address); }});
    next_.start(kHeadStart);
  }

  void on_failure(const std::string& address, const std::string& why) {
    problems_[address] = why;
    if (auto attempt = attempts_.extract(address)) loop_.discard(std::move(attempt.mapped()));
    winner_.reset();
    next_.soon();
  }

  void on_established(const std::string& address) {
    next_.cancel();
    winner_ = attempts_.at(address);
    std::erase_if(attempts_, [&](const auto& attempt) { return attempt.first != address; });
    winner_->send(hello_);
    // It is there, but may be waiting for this host's parent to arrive. It hangs up if that fails.
    deadline_.start(kPatienceOnceHeard);
  }

  void on_answer(const wire::Frame& frame) {
    answer_ = frame;
    winner_->hold_frames();
    loop_.stop();
  }

  [[noreturn]] void give_up() const {
    std::vector<std::string> parts;
    for (const auto& [address, why] : problems_) {
      parts.push_back(fmt::format("{} ({})", address, why));
    }
    fail("cannot reach the parent daemon on port {} at {}", target_.port, join(parts, ", "));
  }

  static constexpr Millis kPatienceOnceHeard = 600000;
  io::Loop& loop_;
  std::string secret_;
  wire::Hello hello_;
  wire::Redirect target_;
  io::Timer next_;
  io::Timer deadline_;
  std::size_t tried_ = 0;
  int rounds_ = 0;
  std::map<std::string, std::shared_ptr<Link>> attempts_;
  std::map<std::string, std::string> problems_;
  std::shared_ptr<Link> winner_;
  wire::Frame answer_;
};

}  // namespace

std::vector<std::string> own_addresses() {
  std::vector<std::string> addresses;
  for (Interface& interface : list_interfaces()) {
    if (std::find(addresses.begin(), addresses.end(), interface.address) == addresses.end()) {
      addresses.push_back(std::move(interface.address));
    }
  }
  return addresses;
}

Membership join_tree(io::Loop& loop, const Bootstrap& bootstrap, const std::string& own_name) {
  Membership member{std::string(bootstrap.secret.view())};
  wire::Hello hello{bootstrap.host, own_name};
  if (bootstrap.host == kRootHost) {
    member.listener = listen_on_all_addresses();
    if (!member.listener) fail_errno("cannot listen for other daemons");
    hello.port = local_port(member.listener.get());
    hello.addresses = own_addresses();
  }
  wire::Redirect target{bootstrap.port, bootstrap.addresses};
  for (;;) {
    const auto [link, answer] = Dialer(loop, member.secret, hello).call(target, bootstrap.patience);
    if (answer.is<wire::Welcome>()) {
      member.parent = link;
      member.welcome = answer.as<wire::Welcome>();
      return member;
    }
    if (!answer.is<wire::Redirect>()) {
      fail("the tree refused this daemon: {}", answer.as<wire::Reply>().message);
    }
    target = answer.as<wire::Redirect>();
  }
}

}  // namespace convene::net
