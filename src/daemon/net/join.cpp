#include "daemon/net/join.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/network.h"
#include "daemon/net/dialer.h"

namespace convene::net {
namespace {

constexpr int kJoinRounds = 5;
// The daemon is there, but may be waiting for this host's parent to arrive. It hangs up if that
// fails.
constexpr Millis kPatienceOnceHeard = 600000;

void prefer_address_that_ssh_came_from(std::vector<std::string>& addresses) {
  const char* connection = getenv("SSH_CONNECTION");
  if (connection == nullptr) return;
  std::stable_partition(addresses.begin(), addresses.end(), [&](const std::string& address) {
    return address == split(connection, ' ').front();
  });
}

}  // namespace

wire::Redirect whereabouts_of(const Link& link, wire::Redirect called) {
  const std::string address = peer_address(link.fd());
  std::stable_partition(called.addresses.begin(), called.addresses.end(),
                        [&](const std::string& each) { return each == address; });
  return called;
}

Membership join_tree(io::Loop& loop, const Bootstrap& bootstrap, const std::string& own_name) {
  Membership member{std::string(bootstrap.secret.view())};
  wire::Redirect target{bootstrap.port, bootstrap.addresses};
  for (;;) {
    prefer_address_that_ssh_came_from(target.addresses);
    Dialer::Outcome outcome;
    const Dialer dialer(
        loop, member.secret,
        {target, {bootstrap.host, own_name}, bootstrap.patience, kPatienceOnceHeard, kJoinRounds},
        [&](Dialer::Outcome done) {
          outcome = std::move(done);
          loop.stop();
        });
    loop.run();
    if (!outcome.link) throw Error(outcome.problem);
    if (outcome.answer.is<wire::Welcome>()) {
      member.parent = outcome.link;
      member.welcome = outcome.answer.as<wire::Welcome>();
      member.parent_is_at = whereabouts_of(*outcome.link, target);
      if (member.welcome.place.parent == kRootHost) member.welcome.root = member.parent_is_at;
      return member;
    }
    if (!outcome.answer.is<wire::Redirect>())
      fail("the tree refused this daemon: {}", outcome.answer.as<wire::Reply>().message);
    target = outcome.answer.as<wire::Redirect>();
  }
}

}  // namespace convene::net
