#include "daemon/net/ssh_login.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/hosts/planted.h"
#include "common/hosts/ssh.h"
#include "common/os/system.h"
#include "daemon/net/daemon_starter.h"
#include "daemon/travel/own_copy.h"
#include "daemon/travel/script.h"
#include "daemon/travel/sender.h"
#include "daemon/travel/stream.h"
#include "daemon/travel/version.h"

namespace convene::net {
namespace {

constexpr int kPbsCannotRunStatus = 254;

bool has_said(const exec::Subprocess::Outcome& outcome, std::string_view text) {
  return outcome.errors.find(text) != std::string::npos;
}

// Shells differ in the status for a missing program, and anything at all may be at that path. So
// every failure counts, except that of the login itself or of the right daemon.
bool lacks_this_version(const exec::Subprocess::Outcome& outcome) {
  const int status = outcome.exit.code;
  if (status == wire::kOwnFailureStatus) return has_said(outcome, "no option '--expect'");
  return outcome.started && outcome.exit.signal == 0 && status != kSshFailedStatus &&
         status != travel::kNoInputStatus;
}

std::string login_advice(LoginWay way, const wire::TreeSpec& tree, HostIndex host,
                         const exec::Subprocess::Outcome& outcome) {
  const std::string installed = printable(travel::installed_daemon());
  const int status = outcome.exit.code;
  if (has_said(outcome, "GLIBC_")) {
    return "its C library is older than this build needs; build convene on the oldest system";
  }
  if (!outcome.started && way != LoginWay::copy) {
    return "install an ssh client, or name another command with --rsh";
  }
  if (way == LoginWay::copy && status == travel::kCannotCopyStatus) {
    return has_said(outcome, "its architecture is")
               ? "install convene there, at that path"
               : "install convene there at that path, or name a place with CONVENE_TMPDIR";
  }
  if (way == LoginWay::copy && status == wire::kCannotRunStatus) {
    return "a copy of this build does not run there; install convene there, at that path";
  }
  if (way == LoginWay::copy ? status == travel::kNoInputStatus
                            : needs_bootstrap_file(way) && lacks_this_version(outcome)) {
    return fmt::format("no copy can be sent without standard input, so it needs convene {} at {}",
                       travel::kVersion, installed);
  }
  if (has_said(outcome, "cannot reach the parent")) {
    return "daemons need TCP connections between the hosts; check for a firewall";
  }
  if (needs_bootstrap_file(way) && status == wire::kOwnFailureStatus) {
    return "the daemon gets no standard input from --rsh, or a shell start-up file reads it; then "
           "the hosts must share the home directory";
  }
  if (is_worth_retrying(outcome)) {
    return "its sshd may be turning logins away, as it does when more than MaxStartups come at "
           "once";
  }
  if (status == wire::kOwnFailureStatus) return "`convene doctor` checks each host";
  return fmt::format("check that `{} {} true` works without a prompt",
                     printable(join(remote_shell_of(tree), " ")), destination_of(tree.hosts[host]));
}

}  // namespace

LoginWay first_login_way(const wire::TreeSpec& tree) {
  const bool is_pbs = base_name(remote_shell_of(tree).front()) == "pbs_tmrsh";
  return is_pbs ? LoginWay::words : LoginWay::installed;
}

std::optional<LoginWay> next_login_way(LoginWay way, const wire::TreeSpec& tree,
                                       const exec::Subprocess::Outcome& outcome) {
  const int status = outcome.exit.code;
  if (way == LoginWay::installed && status == travel::kNoInputStatus) return LoginWay::file;
  if (way == LoginWay::installed && lacks_this_version(outcome)) return LoginWay::copy;
  // Not even /bin/sh was found, so the starter took the whole line for a program's name. ssh never
  // does, and would give the words to a shell unquoted.
  if (way == LoginWay::copy && (status == wire::kNotFoundStatus || status == kPbsCannotRunStatus) &&
      !uses_real_ssh(tree)) {
    return LoginWay::words;
  }
  return std::nullopt;
}

exec::Subprocess::Request login_request(LoginWay way, const wire::TreeSpec& tree,
                                        const Bootstrap& bootstrap,
                                        const std::string& bootstrap_file) {
  const wire::Host& host = tree.hosts[bootstrap.host];
  std::vector<std::string> command = join_command();
  command.front() = travel::installed_daemon();
  command.insert(command.end(), {"--expect", travel::kVersion});
  if (needs_bootstrap_file(way)) command.insert(command.end(), {"--bootstrap", bootstrap_file});

  exec::Subprocess::Request request{.echo_errors = log_level != LogLevel::error};
  if (way == LoginWay::copy) {
    const std::string tag = "copy" + to_hex(random_bytes(8));
    request.argv = {"/proc/self/exe", "--send"};
    request.input = wire::encode(
        travel::SendOrder{ssh_command(tree, host, exec_line(travel::command_to_receive(tag))), tag,
                          command, bootstrap.to_line()});
    return request;
  }
  command = unless_planted(std::move(command));
  request.argv = ssh_command(tree, host, exec_line(command));
  if (way == LoginWay::words) {
    request.argv.pop_back();
    request.argv.insert(request.argv.end(), command.begin(), command.end());
  }
  if (way == LoginWay::installed) request.input = ssh_input(bootstrap.to_line());
  return request;
}

// From OpenSSH 9.5 on, a server that hangs up is no error, so at LogLevel=ERROR ssh says nothing.
bool is_worth_retrying(const exec::Subprocess::Outcome& outcome) {
  const std::string_view said = trim(outcome.errors);
  return outcome.exit.code == kSshFailedStatus &&
         (said.empty() || has_said(outcome, "_exchange_identification") ||
          said.starts_with("Connection closed by") || said.starts_with("Connection reset by"));
}

std::string explain_failed_login(LoginWay way, const wire::TreeSpec& tree, HostIndex host,
                                 const exec::Subprocess::Outcome& outcome) {
  const bool got_nothing = way == LoginWay::copy && outcome.exit.code == travel::kNoInputStatus;
  return fmt::format("{}\n{}",
                     got_nothing ? "it lacks this version of convene, and nothing reaches its "
                                   "standard input; does a shell start-up file read it?"
                                 : outcome.describe(),
                     login_advice(way, tree, host, outcome));
}

}  // namespace convene::net
