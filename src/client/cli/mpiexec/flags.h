// convene-mpiexec reads a line that was written for another launcher. The flags here are the ones
// that it acts on; each is also taken with one dash. Every other flag, MCA parameter and variable
// of those launchers has a rule (rules.h) that turns it into these, lets it pass, or refuses it.
#pragma once

#include "client/cli/options/options.h"

namespace convene::mpiexec {

inline constexpr Option kProgramFlags[] = {
    {"-n, --np", "N", "Ranks of this program (one per slot)"},
    {"--soft", "A:B:C,...", "Take the largest of these counts within -n", false},
    {"-H, --host", "LIST", "Hosts, such as a:2,b:2"},
    {"-x", "NAME[=VALUE]", "Set a variable, or pass on its value"},
    {"--env", "NAME VALUE", "Set a variable for this program"},
    {"--unset-env", "NAME", "Remove a variable", false},
    {"--wdir", "DIR", "Working directory"},
    {"--path", "DIR:...", "Look for the program here first", false},
};
inline constexpr Option kHostFlags[] = {
    {"--hostfile", "FILE", "Read the hosts from a file"},
    {"--machinefile", "FILE", "The same", false},
    {"--default-hostfile", "FILE", "The same, unless other flags name hosts", false},
    {"--hosts", "LIST", "Hosts; ranks go round them, as with Hydra"},
    {"-f", "FILE", "The same, from a file"},
    {"--ppn", "N", "Ranks for each host in a round"},
    {"-N, --npernode", "N", "At most N ranks on each host"},
    {"--nolocal", "", "Run no rank on this host", false},
    {"--nooversubscribe", "", "Refuse more ranks than slots", false},
    {"--oversubscribe", "", "Allow them (the default)", false},
    {"--launcher", "ssh|rsh|slurm|fork", "How daemons are started", false},
    {"--launcher-exec", "COMMAND", "Use this in place of ssh", false},
    {"--iface", "NAME", "The network interface for the daemons", false},
};
inline constexpr Option kMappingFlags[] = {
    {"--map-by", "HOW", "node, socket, ppr:2:socket:PE=4 and so on"},
    {"--bind-to", "PART", "none, core, socket, numa, l3cache, hwthread"},
    {"--rank-by", "HOW", "slot, node, fill, or a part", false},
    {"--rankfile", "FILE", "Each rank's host and cores", false},
    {"--cpu-set", "LIST", "Keep the job on these cores", false},
    {"--npersocket", "N", "As --map-by ppr:N:socket", false},
    {"--cpus-per-proc", "N", "As PE=N", false},
    {"--use-hwthread-cpus", "", "Count hardware threads, not cores", false},
    {"--gpus-per-proc", "N", "Give each rank N GPUs of its own", false},
    {"--report-bindings", "", "Draw the placement on standard error", false},
    {"--dry-run", "", "Show the placement and start no rank", false},
    {"--json", "", "With --dry-run: as JSON", false},
};
inline constexpr Option kOutputFlags[] = {
    {"-l, --prepend-rank", "", "Start each line with [RANK]"},
    {"--tag-output", "", "Start each line with [1,RANK]<stdout>:"},
    {"--prepend-pattern", "PATTERN", "Start each line with this; %r is the rank", false},
    {"--timestamp-output", "", "Start each line with the time", false},
    {"--merge-stderr-to-stdout", "", "Send the ranks' errors to standard output", false},
    {"--output-filename", "DIR", "Also write DIR/1/rank.RANK/stdout and stderr", false},
    {"--outfile-pattern", "PATTERN", "Write standard output to these files", false},
    {"--errfile-pattern", "PATTERN", "Write standard error to these files", false},
    {"--stdin", "RANK|all|none", "Who reads standard input (rank 0)", false},
};
inline constexpr Option kJobFlags[] = {
    {"--genv", "NAME VALUE", "Set a variable for every program"},
    {"--genvlist", "NAME,...", "Forward only these variables", false},
    {"--genvnone", "", "Forward no variable", false},
    {"--gwdir", "DIR", "Working directory of every program", false},
    {"--prefix", "DIR", "Put DIR/bin and DIR/lib first on the paths", false},
    {"--mca", "NAME VALUE", "Set a parameter of Open MPI"},
    {"--pmixmca", "NAME VALUE", "Set a parameter of PMIx", false},
    {"--configfile", "FILE", "Read the programs from a file, one a line"},
    {"--usize", "N|SYSTEM", "MPI_UNIVERSE_SIZE", false},
    {"--timeout", "S", "End after S seconds"},
    {"--disable-auto-cleanup", "", "A failed rank does not end the others", false},
    {"--with-ft", "ulfm|no", "Tell Open MPI's survivors of each death, and go on", false},
    {"--personality", "ompi|ompi4|ompi5|hydra|intel", "Whose line this is", false},
    {"-V, --version", "", "Print the version", false},
};
inline constexpr Option kDefaultFlags[] = {
    {"--allow-run-as-root", "", "Root may run jobs", false},
    {"--genvall", "", "The whole environment is forwarded", false},
    {"-q, --quiet", "", "A successful run prints nothing of its own", false},
};
inline constexpr OptionGroup kGroups[] = {
    {"Each program", kProgramFlags},    {"Hosts", kHostFlags},  {"Placement", kMappingFlags},
    {"Input and output", kOutputFlags}, {"The job", kJobFlags}, {"Always so", kDefaultFlags},
};

// What only a rule can ask for.
inline constexpr Option kImpliedFlags[] = {
    {"--default-host", "LIST"},
    {"--default-slots", "N"},
    {"--rsh", "COMMAND"},
    {"--rsh-args", "WORDS"},
    {"--no-tree", ""},
    {"--env-list", "A=1;B"},
    {"--physical", ""},
    {"--membind", ""},
    {"--nocopy", ""},
    {"--ignored-schedulers", "^NAME,..."},
    {"--with-interfaces", "LIST"},
    {"--without-interfaces", "LIST"},
    {"--ports", "A-B"},
};
inline constexpr OptionGroup kAllGroups[] = {
    {"", kProgramFlags}, {"", kHostFlags},    {"", kMappingFlags}, {"", kOutputFlags},
    {"", kJobFlags},     {"", kDefaultFlags}, {"", kImpliedFlags},
};
// One program's words, once they are spelled as above.
inline constexpr Command kSection{
    .name = "mpiexec", .groups = kAllGroups, .style = Operands::end_options};

}  // namespace convene::mpiexec
