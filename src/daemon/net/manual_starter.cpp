// The user starts the daemons, and gives each the bootstrap line that the launcher has printed.
#include "daemon/net/daemon_starter.h"

namespace convene::net {
namespace {

class ManualStarter final : public DaemonStarter {
 public:
  explicit ManualStarter(Context context) : tree_(std::move(context)) {}

  void start(const HostSet&) override {}
  Millis patience(HostIndex) const override { return 2 * tree_.spec.dead_after + 60000; }
  std::string explain_delay(HostIndex host) const override {
    return describe_no_answer(tree_.name_of(host), patience(host), "");
  }

 private:
  Context tree_;
};

}  // namespace

std::unique_ptr<DaemonStarter> make_manual_starter(DaemonStarter::Context context) {
  return std::make_unique<ManualStarter>(std::move(context));
}

}  // namespace convene::net
