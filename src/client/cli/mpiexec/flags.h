// The flags of convene-mpiexec. Each is also taken with one dash.
#pragma once

#include "client/cli/options/options.h"

namespace convene::mpiexec {

inline constexpr Option kProgramFlags[] = {
    {"-n, --np", "N", "Ranks of this program (one per slot)"},
    {"--soft", "A:B:C,...", "Take the largest of these counts within -n", false},
    {"-H, --host", "LIST", "Hosts, such as a:2,b:2"},
    {"-x", "NAME[=VALUE]", "Set a variable, or pass on its value"},
    {"--env", "NAME VALUE", "Set a variable for this program"},
    {"--wdir", "DIR", "Working directory"},
    {"--path", "DIR:...", "Look for the program here first", false},
};
inline constexpr Option kHostFlags[] = {
    {"--hostfile", "FILE", "Read the hosts from a file"},
    {"--hosts", "LIST", "Hosts; ranks go round them, as with Hydra"},
    {"-f", "FILE", "The same, from a file"},
    {"--ppn", "N", "Ranks for each host in a round"},
    {"-N, --npernode", "N", "At most N ranks on each host"},
    {"--nolocal", "", "Run no rank on this host", false},
    {"--launcher", "ssh|slurm", "How daemons are started", false},
    {"--launcher-exec", "COMMAND", "Use this in place of ssh", false},
};
inline constexpr Option kMappingFlags[] = {
    {"--map-by", "HOW", "node, socket, ppr:2:socket:PE=4 and so on"},
    {"--bind-to", "PART", "none, core, socket, numa, l3cache, hwthread"},
    {"--rank-by", "HOW", "Taken where it changes nothing", false},
    {"--npersocket", "N", "As --map-by ppr:N:socket", false},
    {"--cpus-per-proc", "N", "As PE=N", false},
    {"--use-hwthread-cpus", "", "PE counts hardware threads", false},
    {"--gpus-per-proc", "N", "Give each rank N GPUs of its own", false},
    {"--report-bindings", "", "Draw the placement on standard error", false},
    {"--dry-run", "", "Show the placement and start no rank", false},
    {"--json", "", "With --dry-run: as JSON", false},
};
inline constexpr Option kJobFlags[] = {
    {"--genv", "NAME VALUE", "Set a variable for every program"},
    {"--mca", "NAME VALUE", "Set a parameter of Open MPI"},
    {"--pmixmca", "NAME VALUE", "Set a parameter of PMIx", false},
    {"--configfile", "FILE", "Read the programs from a file, one a line"},
    {"-l, --prepend-rank", "", "Start each line with [RANK]"},
    {"--tag-output", "", "Start each line with [1,RANK]<stdout>:"},
    {"--stdin", "RANK|all|none", "Who reads standard input (rank 0)", false},
    {"--timeout", "S", "End after S seconds"},
    {"--disable-auto-cleanup", "", "A failed rank does not end the others", false},
    {"-V, --version", "", "Print the version", false},
};
inline constexpr Option kDefaultFlags[] = {
    {"--oversubscribe", "", "There may be more ranks than slots", false},
    {"--allow-run-as-root", "", "Root may run jobs", false},
    {"--genvall", "", "The whole environment is forwarded", false},
    {"-q, --quiet", "", "A successful run prints nothing of its own", false},
};
inline constexpr OptionGroup kGroups[] = {
    {"Each program", kProgramFlags}, {"Hosts", kHostFlags},        {"Placement", kMappingFlags},
    {"The job", kJobFlags},          {"Always so", kDefaultFlags},
};

}  // namespace convene::mpiexec
