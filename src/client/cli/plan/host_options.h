// The options that choose hosts, for every command that starts a tree.
#pragma once

#include "client/cli/options/arguments.h"
#include "common/hosts/host_list.h"
#include "common/placer/placer.h"
#include "common/wire/control_messages.h"

namespace convene {

inline constexpr Option kHostOptions[] = {
    {"-H, --hosts", "LIST", "Hosts, such as a,b:2,node[01-04]"},
    {"--hostfile", "FILE", "Read the hosts from a file"},
    {"-N", "N", "Use only N of the hosts", false},
    {"--exclude", "LIST", "Leave these hosts out", false},
    {"--launcher", "auto|ssh|slurm|manual", "How daemons are started (auto)", false},
    {"--rsh", "COMMAND", "Use this in place of ssh", false},
    {"--fanout", "N", "Daemons that each daemon starts", false},
    {"--interface", "NAME", "The interface or subnet on which daemons listen", false},
    {"--ports", "FIRST-LAST", "The ports on which daemons listen", false},
    {"--dead-after", "S", "Silence after which a host is lost (15)", false},
};
inline constexpr OptionGroup kHostGroup{"Hosts", kHostOptions};

struct HostOptions {
  std::vector<std::string> lists;    // each -H, as typed
  HostList file;                     // every --hostfile; read just once, since it may be a pipe
  HostList excluded;                 // --exclude
  bool excludes_this_host = false;   // mpiexec's -nolocal
  std::uint32_t host_count = 0;      // -N
  std::uint32_t ranks_per_host = 0;  // --ppn N
  std::uint32_t default_slots = 0;   // for a host without a count
  bool round_robin = false;          // --map-by node
  bool wrap = false;                 // as Hydra does, go round again when the slots are full
  bool in_order = false;             // a host has a turn at each of its mentions, as in "a,b,a,b"
  bool oversubscribes = true;        // there may be more ranks than slots
  RankOrder rank_order = RankOrder::as_dealt;
  std::string launcher = "auto";  // "ssh", "slurm" or "manual"
  std::string rsh;                // as typed
  bool prefers_srun = false;      // in an allocation, even though `rsh` is given
  Millis dead_after = wire::TreeSpec().dead_after;
  Millis patience =
      150000;  // for a host whose jobs could only die without it; --dead-after ends it
  std::uint32_t spare_count = 0;        // --spares
  bool has_spares = false;              // the hosts that -N leaves over are spares
  std::vector<std::string> interfaces;  // as in wire::TreeSpec
  std::uint16_t first_port = 0;
  std::uint16_t last_port = 0;
  std::uint32_t fanout = 0;  // 0: the default
};

HostOptions read_host_options(const Arguments& arguments);
// "A-B", "A:B" or a single port.
void read_port_range(std::string_view text, HostOptions& options);
// From MPIEXEC_PORT_RANGE, which a site with a firewall sets for all its users.
void read_ports_of_site(HostOptions& options);

// Lists as -H takes them, put together.
HostList read_host_lists(const std::vector<std::string>& lists);
// What -H and --hostfile name between them; empty if neither was given.
HostList read_listed_hosts(const HostOptions& options);

}  // namespace convene
