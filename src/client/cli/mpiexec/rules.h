// What becomes of each flag, MCA parameter and variable that steers Open MPI's mpirun, Hydra or
// Intel MPI's launcher. None is ignored unless it cannot change the result.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace convene::mpiexec {

using Words = std::vector<std::string>;

enum class Verdict {
  means,     // `text` has flags of flags.h that say the same; {} is the value
  is_alias,  // `text` is the name of another flag
  lists,     // its value lists directives, each of which has a rule named FLAG:DIRECTIVE
  harmless,  // it is always so here, or concerns only the other launcher's insides
  refused,   // `text` tells how to get the same effect
};

// The first rule of a table that has a name is the one that counts.
struct Rule {
  std::string_view names;  // with spaces between; * stands for any text
  Verdict verdict;
  std::string_view text;
};

// A flag that takes a value is listed as "NAME=".
std::span<const Rule> flag_rules();
// These are listed as "NAME", or as "NAME=VALUE" for one value. Yes and no are 1 and 0.
std::span<const Rule> parameter_rules();
std::span<const Rule> variable_rules();

bool is_listed(std::string_view name, std::string_view names);
const Rule* find_rule(std::span<const Rule> rules, std::string_view name);
// Adds the flags that the rule means to `words`, or refuses what was `typed`.
void apply_rule(const Rule& rule, std::string_view typed, std::string_view value, Words& words);

// "1" or "0" for the many ways to say yes or no; any other value as it is.
std::string_view plain_value(std::string_view value);

inline constexpr std::string_view kWrapperAdvice =
    "put the tool before the program, or in a wrapper script that tests $CONVENE_RANK";
inline constexpr std::string_view kStacksAdvice =
    "`convene why` shows what a running job's ranks wait for, and `convene status` their process "
    "ids";
inline constexpr std::string_view kPoolAdvice =
    "`convene up` starts a pool, whose jobs share their daemons and their published names";
inline constexpr std::string_view kRestartAdvice =
    "`convene run --max-restarts N` runs a failed job again";
inline constexpr std::string_view kReportAdvice =
    "`convene run --report FILE` describes the job and each rank's exit as JSON";
inline constexpr std::string_view kMapAdvice =
    "place the ranks with --map-by and --bind-to, or one by one with --rankfile";

}  // namespace convene::mpiexec
