// The options by which the same command is started on every host. See docs/reference/rendezvous.md.
#pragma once

#include <optional>
#include <string>

#include "client/cli/options/arguments.h"

namespace convene {

inline constexpr Option kRendezvousOptions[] = {
    {"--rendezvous", "HOST:PORT", "Meet the -N copies of this command there", false},
    {"--host-index", "I", "Which copy this is, or auto", false},
    {"--secret-file", "FILE", "The secret that every copy must hold", false},
    {"--rendezvous-wait", "S", "How long copies wait for each other (600)", false},
    {"--last-call", "S", "With --min-hosts, the wait for one more (10)", false},
};
inline constexpr OptionGroup kRendezvousGroup{"The same command on every host", kRendezvousOptions};

// The number of copies is HostOptions' `host_count` plus its `spare_count`. The job's `min_hosts`,
// if it is set, are enough to start.
struct RendezvousOptions {
  std::string host;
  std::uint16_t port = 0;
  // None: the copy that can listen at the port on `host` leads, and the others count up from 1 as
  // they come.
  std::optional<std::uint32_t> index;
  bool may_lead = true;  // without an index
  std::string run_id;    // copies with different ones belong to different jobs
  std::string secret_file;
  Millis wait = 600000;
  std::string wait_option = "--rendezvous-wait";  // as messages name it
  Millis last_call = 10000;
};

// Nothing without --rendezvous.
std::optional<RendezvousOptions> read_rendezvous_options(const Arguments& arguments);
// Whether it has the form of a host's name or address.
bool can_meet_at(std::string_view host);

}  // namespace convene
