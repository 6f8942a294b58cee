#include "common/hosts/ssh.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/net/remote_start.h"

namespace convene::net {

std::vector<std::string> join_command() {
  std::vector<std::string> words{path_of_program("convened"), "--join"};
  if (log_level != LogLevel::error) words.insert(words.end(), {"--log-level", name_of(log_level)});
  if (const char* base = getenv("CONVENE_TMPDIR")) words.insert(words.end(), {"--tmpdir", base});
  return words;
}

exec::Subprocess::Request ssh_request(const wire::TreeSpec& tree, const Bootstrap& bootstrap) {
  std::string command = "exec";
  for (const std::string& word : join_command()) command += ' ' + shell_quote(word);
  return {.argv = ssh_command(tree, tree.hosts[bootstrap.host], command),
          .input = ssh_input(bootstrap.to_line()),
          .echo_errors = log_level != LogLevel::error};
}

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

}  // namespace convene::net
