#include "daemon/rendezvous/meeting.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace convene::rendezvous {

std::string Meeting::place() const {
  if (terms.host.find(':') != std::string::npos)
    return fmt::format("[{}]:{}", printable(terms.host), terms.port);
  return fmt::format("{}:{}", printable(terms.host), terms.port);
}

}  // namespace convene::rendezvous
