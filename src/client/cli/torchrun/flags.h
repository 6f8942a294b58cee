// convene-torchrun reads a line that was written for torchrun. These are all of torchrun's flags,
// as of PyTorch 2.14. See docs/reference/torchrun.md.
#pragma once

#include "client/cli/options/options.h"

namespace convene::torchrun {

inline constexpr Option kHostFlags[] = {
    {"--nproc-per-node", "N|gpu|cpu|auto", "Ranks on each host (1)"},
    {"--nnodes", "N|MIN:MAX", "Hosts (1)"},
    {"--standalone", "", "Run on this host alone"},
    {"--node-rank", "I", "This host's number, with the static backend (0)"},
    {"--master-addr", "HOST", "The host whose --node-rank is 0"},
    {"--master-port", "PORT", "Where the hosts meet on it (29500)"},
    {"--rdzv-endpoint", "HOST:PORT", "Where the hosts meet"},
    {"--rdzv-backend", "static|c10d", "With c10d, hosts need no --node-rank"},
    {"--rdzv-id", "ID", "The ranks' TORCHELASTIC_RUN_ID", false},
    {"--rdzv-conf", "KEY=VALUE,...", "Time limits, and is_host", false},
};
inline constexpr Option kRankFlags[] = {
    {"-m, --module", "", "Run a module, as `python -m` does"},
    {"--no-python", "", "Run a program, not a Python script"},
    {"--run-path", "", "Run a script, whatever those two say", false},
    {"--max-restarts", "N", "Run a failed job again, up to N times"},
    {"--shutdown-timeout", "S", "Seconds from SIGTERM to SIGKILL (30)", false},
    {"--signals-to-handle", "LIST", "Signals that must reach the ranks", false},
    {"--role", "NAME", "The ranks' ROLE_NAME (default)", false},
    {"--virtual-local-rank", "", "Each rank sees one GPU, and has LOCAL_RANK=0", false},
};
inline constexpr Option kOutputFlags[] = {
    {"--log-dir", "DIR", "Where the ranks' files go", false},
    {"-r, --redirects", "STREAMS", "To files: 1 output, 2 errors, 3 both, or 0:3,1:2", false},
    {"-t, --tee", "STREAMS", "To files, and shown with a prefix", false},
    {"--log-line-prefix-template", "TEXT", "That prefix, as in '[${rank}] '", false},
    {"--local-ranks-filter", "LIST", "Show only these local ranks", false},
};
inline constexpr Option kIdleFlags[] = {
    {"--monitor-interval", "S", "convene learns of each exit at once", false},
    {"--start-method", "spawn|fork|forkserver", "Each rank is a new process", false},
    {"--local-addr", "ADDRESS", "Hosts find their own addresses", false},
};
inline constexpr Option kRefusedFlags[] = {
    {"--numa-binding", "MODE", "Use `convene run --ppn gpu --bind-to numa`", false},
    {"--duplicate-stdout-filters", "LIST", "Use --tee 1, and grep the files", false},
    {"--duplicate-stderr-filters", "LIST", "Use --tee 2, and grep the files", false},
    {"--event-log-handler", "NAME", "Use `convene run --report FILE`", false},
    {"--logs-specs", "NAME", "Use --log-dir with --redirects or --tee", false},
    {"--print-completion", "SHELL", "Use the completions installed with convene", false},
};
inline constexpr Option kOwnFlags[] = {
    {"--dry-run", "", "Show the placement and start no rank", false},
};

inline constexpr OptionGroup kGroups[] = {
    {"Hosts", kHostFlags},          {"Ranks", kRankFlags},      {"Output", kOutputFlags},
    {"Without effect", kIdleFlags}, {"Refused", kRefusedFlags}, {"Not in torchrun", kOwnFlags},
};
inline constexpr Command kLine{
    .name = "torchrun", .groups = kGroups, .style = Operands::end_options};

}  // namespace convene::torchrun
