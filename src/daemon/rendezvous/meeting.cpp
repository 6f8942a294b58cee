#include "daemon/rendezvous/meeting.h"

#include <fmt/core.h>

#include <csignal>

#include "common/base/text.h"

namespace convene::rendezvous {

std::string Meeting::place() const {
  if (terms.host.find(':') != std::string::npos)
    return fmt::format("[{}]:{}", printable(terms.host), terms.port);
  return fmt::format("{}:{}", printable(terms.host), terms.port);
}

bool asks_to_end(int signal) {
  return signal == SIGTERM || signal == SIGHUP || signal == SIGINT || signal == SIGQUIT;
}

std::string seconds_of(Millis duration) {
  return fmt::format("{:g} s", static_cast<double>(duration) / 1000);
}

}  // namespace convene::rendezvous
