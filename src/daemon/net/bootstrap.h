#pragma once

#include <optional>

#include "common/base/ids.h"
#include "common/wire/own_command.h"

namespace convene::net {

// All that a new daemon needs to reach its tree. It comes on standard input, because arguments and
// environments can be read by other users.
struct Bootstrap {
  Bytes secret;
  HostIndex host = 0;  // 0: the daemon must say its name, and may be sent on to its parent
  std::uint16_t port = 0;
  std::vector<std::string> addresses;
  Millis patience = 15000;
  // At a rendezvous: what this host's ranks run, if that is not what the root's do.
  wire::OwnCommand command;

  void fields(wire::Fields& f) {
    f("secret", secret)("host", host)("port", port)("addresses", addresses)("patience", patience);
    f("command", command);
  }
  std::string to_line() const;
};

// Skips anything before the line. Gives nothing if the input ends first or is silent for
// `patience`, and throws Error if the line is damaged.
std::optional<Bootstrap> await_bootstrap(int fd, int patience);
// The same, but it also throws if no line comes.
Bootstrap read_bootstrap(int fd);

}  // namespace convene::net
