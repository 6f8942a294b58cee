// Each daemon starts its own children, with ssh or the user's stand-in for it.
#include <algorithm>
#include <map>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/hosts/ssh.h"
#include "common/os/system.h"
#include "daemon/exec/subprocess.h"
#include "daemon/net/daemon_starter.h"

namespace convene::net {
namespace {

exec::Subprocess::Request ssh_request(const wire::TreeSpec& tree, const Bootstrap& bootstrap) {
  std::string command = "exec";
  for (const std::string& word : join_command()) command += ' ' + shell_quote(word);
  return {.argv = ssh_command(tree, tree.hosts[bootstrap.host], command),
          .input = ssh_input(bootstrap.to_line()),
          .echo_errors = log_level != LogLevel::error};
}

// sshd turns some away when many come at once.
// From OpenSSH 9.5 on, a server that hangs up is no error, so at LogLevel=ERROR ssh says nothing.
bool ssh_is_worth_retrying(const exec::Subprocess::Outcome& outcome) {
  const std::string_view said = trim(outcome.errors);
  return outcome.exit.code == 255 &&
         (said.empty() || said.find("_exchange_identification") != std::string::npos ||
          said.starts_with("Connection closed by") || said.starts_with("Connection reset by"));
}

std::string ssh_advice(const wire::TreeSpec& tree, HostIndex host,
                       const exec::Subprocess::Outcome& outcome) {
  if (!outcome.started) return "install an ssh client, or name another command with --rsh";
  if (outcome.exit.code == wire::kNotFoundStatus) {
    return fmt::format("convene must be installed at the same path on every host: {}",
                       printable(path_of_program("convened")));
  }
  if (outcome.errors.find("cannot reach the parent") != std::string::npos) {
    return "daemons need TCP connections between the hosts; check for a firewall";
  }
  if (ssh_is_worth_retrying(outcome)) {
    return "its sshd may be turning logins away, as it does when more than MaxStartups come at "
           "once";
  }
  if (outcome.exit.code == wire::kOwnFailureStatus) return "`convene doctor` checks each host";
  return fmt::format("check that `{} {} true` works without a prompt",
                     printable(join(remote_shell_of(tree), " ")), destination_of(tree.hosts[host]));
}

class SshStarter final : public DaemonStarter {
 public:
  explicit SshStarter(Context context) : tree_(std::move(context)) {}

  void start(const HostSet& hosts) override {
    for (const HostIndex host : hosts) {
      if (tree_.is_awaited(host)) log_in(host);
    }
  }
  void cancel(HostIndex host) override { logins_.erase(host); }
  void cancel_all() override { logins_.clear(); }
  // A shell ends when its daemon has cleaned up.
  bool is_running(bool) const override {
    return std::ranges::any_of(logins_, [](const auto& entry) { return !!entry.second.shell; });
  }
  // A login, and then a connection back that may have to time out.
  Millis patience(HostIndex) const override { return 2 * tree_.spec.dead_after + 5000; }
  std::string explain_delay(HostIndex host) const override {
    const auto login = logins_.find(host);
    const bool has_shell = login != logins_.end() && login->second.shell;
    return describe_no_answer(tree_.name_of(host), patience(host),
                              has_shell ? login->second.shell->last_words() : "");
  }

 private:
  static constexpr int kMostAttempts = 6;
  static constexpr Millis kDelayPerAttempt = 200;

  struct Login {
    std::unique_ptr<exec::Subprocess> shell;
    std::unique_ptr<io::Timer> retry;
    int attempts = 0;
  };

  void log_in(HostIndex host);
  void on_exit(HostIndex host, const exec::Subprocess::Outcome& outcome);

  Context tree_;
  std::map<HostIndex, Login> logins_;
};

void SshStarter::log_in(HostIndex host) {
  log(LogLevel::info, "starting a daemon on {}", tree_.name_of(host));
  exec::Subprocess::Request request = ssh_request(tree_.spec, tree_.bootstrap_for(host));
  logins_[host].shell = std::make_unique<exec::Subprocess>(
      tree_.loop, tree_.processes, std::move(request),
      [this, host](const auto& outcome) { on_exit(host, outcome); });
}

void SshStarter::on_exit(HostIndex host, const exec::Subprocess::Outcome& outcome) {
  Login& login = logins_.at(host);
  login.shell.reset();
  // With any status but ssh's own, the daemon has ended.
  if (!tree_.is_awaited(host)) return tree_.on_detached(host, outcome.exit.code != 255);
  if (ssh_is_worth_retrying(outcome) && ++login.attempts < kMostAttempts) {
    login.retry = std::make_unique<io::Timer>(tree_.loop, [this, host] { log_in(host); });
    return login.retry->start(kDelayPerAttempt * login.attempts + host % 16 * 20);
  }
  tree_.on_failed(host, fmt::format("cannot start convened on {}: {}\n{}", tree_.name_of(host),
                                    outcome.describe(), ssh_advice(tree_.spec, host, outcome)));
}

}  // namespace

std::unique_ptr<DaemonStarter> make_ssh_starter(DaemonStarter::Context context) {
  return std::make_unique<SshStarter>(std::move(context));
}

}  // namespace convene::net
