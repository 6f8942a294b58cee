#include "common/hosts/ssh.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace convene {

std::vector<std::string> remote_shell_of(const wire::TreeSpec& tree) {
  return tree.rsh.empty() ? std::vector<std::string>{"ssh"} : tree.rsh;
}

bool uses_real_ssh(const wire::TreeSpec& tree) {
  return base_name(remote_shell_of(tree).front()) == "ssh";
}

std::string destination_of(const wire::Host& host) {
  return host.user.empty() ? host.name : host.user + '@' + host.name;
}

std::vector<std::string> ssh_command(const wire::TreeSpec& tree, const wire::Host& host,
                                     const std::string& shell_line) {
  std::vector<std::string> argv = remote_shell_of(tree);
  if (uses_real_ssh(tree)) {
    // ssh counts it in milliseconds, in an int.
    const Millis seconds = std::min<Millis>(tree.dead_after / 1000 + 1, INT32_MAX / 1000);
    // ssh takes the first value of each option, so the user's own win.
    argv.insert(argv.end(), {"-T", "-x", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR", "-o",
                             fmt::format("ConnectTimeout={}", seconds)});
  }
  argv.insert(argv.end(), {destination_of(host), shell_line});
  return argv;
}

std::string exec_line(const std::vector<std::string>& command) {
  std::string line = "exec";
  for (const std::string& word : command) {
    line += ' ';
    if (word.find_first_of("\\!") == std::string::npos) {
      line += shell_quote(word);
      continue;
    }
    // Even between single quotes, csh gives '!' a meaning and fish a backslash.
    line += '\'';
    for (const char letter : word) {
      const bool is_special = letter == '\'' || letter == '\\' || letter == '!';
      line += is_special ? fmt::format("'\\{}'", letter) : std::string(1, letter);
    }
    line += '\'';
  }
  return line;
}

std::string ssh_input(const std::string& line) {
  return std::string(16, '\n') + line;
}

}  // namespace convene
