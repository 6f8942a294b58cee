// Each host's copy of the user's command starts that host's daemon, and keeps trying until the tree
// takes it. See daemon/rendezvous.
#include <fmt/core.h>

#include "common/base/seconds.h"
#include "daemon/net/daemon_starter.h"

namespace convene::net {
namespace {

class RendezvousStarter final : public DaemonStarter {
 public:
  explicit RendezvousStarter(Context context) : tree_(std::move(context)) {}

  void start(const HostSet& hosts) override {
    restarted_.add(hosts.intersection(started_));
    started_.add(hosts);
  }
  // A lost host's place stays open, since its copy may be started again at any time. A spare that
  // has not come is soon counted as lost, or a restart would wait for it.
  Millis patience(HostIndex host) const override {
    if (restarted_.contains(host)) return INT64_MAX;
    return tree_.spec.hosts[host].spare ? kSparePatience : 2 * tree_.spec.dead_after + 5000;
  }
  std::string explain_delay(HostIndex host) const override {
    if (tree_.spec.hosts[host].spare) return tree_.name_of(host) + " has not come yet";
    return fmt::format(
        "the daemon on {} has not called after {}\n"
        "its copy of the command may say why; daemons need TCP connections between the hosts, on "
        "the ports of --ports or MPIEXEC_PORT_RANGE",
        tree_.name_of(host), seconds_of(patience(host)));
  }

 private:
  static constexpr Millis kSparePatience = 2000;

  Context tree_;
  HostSet started_;
  HostSet restarted_;
};

}  // namespace

std::unique_ptr<DaemonStarter> make_rendezvous_starter(DaemonStarter::Context context) {
  return std::make_unique<RendezvousStarter>(std::move(context));
}

}  // namespace convene::net
