// How a host is reached without a scheduler. The daemons and `convene doctor` share this.
#pragma once

#include <string>
#include <vector>

#include "common/wire/control_messages.h"

namespace convene {

// ssh, or the user's stand-in for it.
std::vector<std::string> remote_shell_of(const wire::TreeSpec& tree);
bool uses_real_ssh(const wire::TreeSpec& tree);
// "me@node1"
std::string destination_of(const wire::Host& host);

// Runs `shell_line` on `host`. ssh is told never to prompt.
std::vector<std::string> ssh_command(const wire::TreeSpec& tree, const wire::Host& host,
                                     const std::string& shell_line);
// The line that has any login shell, csh and fish too, become this command.
std::string exec_line(const std::vector<std::string>& command);
// What to send so that `line` arrives, even if the shell's start-up files `read` a few lines.
std::string ssh_input(const std::string& line);

}  // namespace convene
