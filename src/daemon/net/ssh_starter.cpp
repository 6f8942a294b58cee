// Each daemon starts its own children, with ssh or the user's stand-in for it.
#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/base/log.h"
#include "daemon/net/bootstrap_file.h"
#include "daemon/net/daemon_starter.h"
#include "daemon/net/ssh_login.h"

namespace convene::net {
namespace {

class SshStarter final : public DaemonStarter {
 public:
  explicit SshStarter(Context context) : tree_(std::move(context)) {}

  void start(const HostSet& hosts) override {
    for (const HostIndex host : hosts) {
      if (!tree_.is_awaited(host)) continue;
      logins_[host].way = first_login_way(tree_.spec);
      log_in(host);
    }
  }
  void cancel(HostIndex host) override { logins_.erase(host); }
  void cancel_all() override { logins_.clear(); }
  // A shell ends when its daemon has cleaned up.
  bool is_running(bool) const override {
    return std::ranges::any_of(logins_, [](const auto& entry) { return !!entry.second.shell; });
  }
  // A login, and then a connection back that may have to time out.
  Millis patience(HostIndex host) const override {
    const auto login = logins_.find(host);
    const bool is_copying = login != logins_.end() && login->second.way == LoginWay::copy;
    return 2 * tree_.spec.dead_after + 5000 + (is_copying ? kTimeToCopy : 0);
  }
  std::string explain_delay(HostIndex host) const override {
    const auto login = logins_.find(host);
    const bool has_shell = login != logins_.end() && login->second.shell;
    return describe_no_answer(tree_.name_of(host), patience(host),
                              has_shell ? login->second.shell->last_words() : "");
  }

 private:
  static constexpr int kMostAttempts = 6;
  static constexpr Millis kDelayPerAttempt = 200;
  static constexpr Millis kTimeToCopy = 120000;

  struct Login {
    LoginWay way = LoginWay::installed;
    std::unique_ptr<BootstrapFile> file;
    std::unique_ptr<exec::Subprocess> shell;
    std::unique_ptr<io::Timer> retry;
    std::unique_ptr<io::Timer> failure;
    int attempts = 0;
  };

  void log_in(HostIndex host);
  void give_up(HostIndex host, const std::string& why);
  void on_exit(HostIndex host, const exec::Subprocess::Outcome& outcome);

  Context tree_;
  std::map<HostIndex, Login> logins_;
};

void SshStarter::log_in(HostIndex host) try {
  Login& login = logins_.at(host);
  log(LogLevel::info, "{} {}",
      login.way == LoginWay::copy ? "sending a copy of convene to" : "starting a daemon on",
      tree_.name_of(host));
  const Bootstrap bootstrap = tree_.bootstrap_for(host);
  if (needs_bootstrap_file(login.way)) login.file = std::make_unique<BootstrapFile>(bootstrap);
  login.shell = std::make_unique<exec::Subprocess>(
      tree_.loop, tree_.processes,
      login_request(login.way, tree_.spec, bootstrap, login.file ? login.file->path() : ""),
      [this, host](const auto& outcome) { on_exit(host, outcome); });
} catch (const Error& error) {
  // Later, since the tree may still be in the middle of start().
  std::unique_ptr<io::Timer>& failure = logins_.at(host).failure;
  failure = std::make_unique<io::Timer>(
      tree_.loop, [this, host, why = std::string(error.what())] { give_up(host, why); });
  failure->soon();
}

void SshStarter::give_up(HostIndex host, const std::string& why) {
  tree_.on_failed(host, fmt::format("cannot start convened on {}: {}", tree_.name_of(host), why));
}

void SshStarter::on_exit(HostIndex host, const exec::Subprocess::Outcome& outcome) {
  Login& login = logins_.at(host);
  login.shell.reset();
  login.file.reset();
  // With any status but ssh's own, the daemon has ended.
  if (!tree_.is_awaited(host))
    return tree_.on_detached(host, outcome.exit.code != kSshFailedStatus);
  if (is_worth_retrying(outcome) && ++login.attempts < kMostAttempts) {
    login.retry = std::make_unique<io::Timer>(tree_.loop, [this, host] { log_in(host); });
    return login.retry->start(kDelayPerAttempt * login.attempts + host % 16 * 20);
  }
  if (const std::optional<LoginWay> next = next_login_way(login.way, tree_.spec, outcome)) {
    login.way = *next;
    return log_in(host);
  }
  give_up(host, explain_failed_login(login.way, tree_.spec, host, outcome));
}

}  // namespace

std::unique_ptr<DaemonStarter> make_ssh_starter(DaemonStarter::Context context) {
  return std::make_unique<SshStarter>(std::move(context));
}

}  // namespace convene::net
