#include "common/base/log.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/net/remote_start.h"

namespace convene::net {
namespace {

std::vector<std::string> shell_of(const wire::TreeSpec& tree) {
  return tree.rsh.empty() ? std::vector<std::string>{"ssh"} : tree.rsh;
}

std::string destination_of(const wire::Host& host) {
  return host.user.empty() ? host.name : host.user + '@' + host.name;
}

}  // namespace

std::vector<std::string> join_command() {
  std::vector<std::string> words{path_of_program("convened"), "--join"};
  if (log_level != LogLevel::error) words.insert(words.end(), {"--log-level", name_of(log_level)});
  if (const char* base = getenv("CONVENE_TMPDIR")) words.insert(words.end(), {"--tmpdir", base});
  return words;
}

exec::Errand::Request ssh_request(const wire::TreeSpec& tree, const Bootstrap& bootstrap) {
  std::vector<std::string> argv = shell_of(tree);
  if (argv.front() == "ssh" || argv.front().ends_with("/ssh")) {
    // ssh takes the first value of each option, so the user's own win.
    argv.insert(argv.end(), {"-T", "-x", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR", "-o",
                             fmt::format("ConnectTimeout={}", tree.dead_after / 1000 + 1)});
  }
  std::string command = "exec";
  for (const std::string& word : join_command()) command += ' ' + shell_quote(word);
  argv.insert(argv.end(), {destination_of(tree.hosts[bootstrap.host]), command});
  // The blank lines are for any `read` in the remote shell's start-up files.
  return {.argv = std::move(argv),
          .input = std::string(16, '\n') + bootstrap.to_line(),
          .echo_errors = log_level != LogLevel::error};
}

bool ssh_is_worth_retrying(const exec::Errand::Outcome& outcome) {
  return outcome.exit.code == 255 &&
         outcome.errors.find("_exchange_identification") != std::string::npos;
}

std::string ssh_advice(const wire::TreeSpec& tree, HostIndex host,
                       const exec::Errand::Outcome& outcome) {
  if (!outcome.started) return "install an ssh client, or name another command with --rsh";
  if (outcome.exit.code == wire::kNotFoundStatus) {
    return fmt::format("convene must be installed at the same path on every host: {}",
                       printable(path_of_program("convened")));
  }
  if (outcome.errors.find("cannot reach the parent") != std::string::npos) {
    return "daemons need TCP connections between the hosts; check for a firewall";
  }
  if (outcome.exit.code == wire::kOwnFailureStatus) return "`convene doctor` checks each host";
  return fmt::format("check that `{} {} true` works without a prompt",
                     printable(join(shell_of(tree), " ")), destination_of(tree.hosts[host]));
}

}  // namespace convene::net
