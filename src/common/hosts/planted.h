// convened is started on other hosts by its path here. Below a folder that everyone may write to,
// such as /tmp, another user could have made that path on a host that lacks it. Only that host
// knows which of its folders are so, so the check is a piece of shell that runs there.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace convene {

// Defines `may_be_planted PATH`. It is one line without a '!', for the sake of csh, and starts no
// process unless this user can write to a folder on the path and does not own what is in it.
inline constexpr std::string_view kPlantedCheck =
    R"sh(may_be_planted() { above=$1; until test "$above" = "${above%/*}"; do )sh"
    R"sh(entry=$above; above=${above%/*}; )sh"
    R"sh(test -w "$above/" || test -k "$above/" || continue; )sh"
    R"sh(test -h "$entry" || { test -O "$entry" && continue; }; )sh"
    R"sh(case $(stat -c %A "$above/") in ????????-?) continue ;; esac; )sh"
    R"sh(case $(stat -c %u%A "$entry" 2>/dev/null) in 0[d-]*) ;; *) return 0 ;; esac; )sh"
    R"sh(done; return 1; }; )sh";

// Runs `command`, whose program is an absolute path, or exits with 126 if that may be planted.
std::vector<std::string> unless_planted(std::vector<std::string> command);

}  // namespace convene
