// The options that choose hosts, for every command that starts a tree.
#pragma once

#include "client/cli/options/arguments.h"
#include "client/cli/plan/plan.h"

namespace convene {

inline constexpr Option kHostOptions[] = {
    {"-H, --hosts", "LIST", "Hosts, such as a,b:2,node[01-04]"},
    {"--hostfile", "FILE", "Read the hosts from a file"},
    {"-N", "N", "Use only N of the hosts", false},
    {"--exclude", "LIST", "Leave these hosts out", false},
    {"--launcher", "auto|ssh|slurm|manual", "How daemons are started (auto)", false},
    {"--rsh", "COMMAND", "Use this in place of ssh", false},
    {"--fanout", "N", "Daemons that each daemon starts", false},
    {"--dead-after", "S", "Silence after which a host is lost (15)", false},
};
inline constexpr OptionGroup kHostGroup{"Hosts", kHostOptions};

HostOptions read_host_options(const Arguments& arguments);

}  // namespace convene
