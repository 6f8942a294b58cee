// One try at starting a child through ssh or its stand-in, and what to make of a try that failed.
// The first try is all that a host with convene ever sees.
#pragma once

#include <optional>

#include "common/wire/control_messages.h"
#include "daemon/exec/subprocess.h"
#include "daemon/net/bootstrap.h"

namespace convene::net {

inline constexpr int kSshFailedStatus = 255;

enum class LoginWay {
  installed,  // the host's own convened, with the bootstrap line on standard input
  copy,       // a copy of this daemon: see daemon/travel/stream.h
  file,       // the host's own, with the line in a file: see bootstrap_file.h
  words,      // the same, for a starter that takes a program and its arguments, not a line of shell
};

LoginWay first_login_way(const wire::TreeSpec& tree);
std::optional<LoginWay> next_login_way(LoginWay way, const wire::TreeSpec& tree,
                                       const exec::Subprocess::Outcome& outcome);
inline bool needs_bootstrap_file(LoginWay way) {
  return way == LoginWay::file || way == LoginWay::words;
}

exec::Subprocess::Request login_request(LoginWay way, const wire::TreeSpec& tree,
                                        const Bootstrap& bootstrap,
                                        const std::string& bootstrap_file);

// sshd turns some away when many come at once.
bool is_worth_retrying(const exec::Subprocess::Outcome& outcome);
// What happened, and on a second line what to do about it.
std::string explain_failed_login(LoginWay way, const wire::TreeSpec& tree, HostIndex host,
                                 const exec::Subprocess::Outcome& outcome);

}  // namespace convene::net
