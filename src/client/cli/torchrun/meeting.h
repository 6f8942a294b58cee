// torchrun's rendezvous flags, which become those of `convene run --rendezvous`.
#pragma once

#include "client/cli/launch/run_options.h"

namespace convene::torchrun {

struct Endpoint {
  std::string host;
  std::uint16_t port = 0;
};

bool says_where_to_meet(const Arguments& line);
// Makes this command one of the copies that meet there.
void read_meeting(const Arguments& line, RunOptions& options);
// For a job of one host: the MASTER_ADDR and MASTER_PORT that the line dictates, if it does.
std::optional<Endpoint> fixed_master_address(const Arguments& line);

}  // namespace convene::torchrun
