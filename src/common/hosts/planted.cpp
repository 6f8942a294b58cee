#include "common/hosts/planted.h"

namespace convene {

std::vector<std::string> unless_planted(std::vector<std::string> command) {
  constexpr char kRun[] =
      R"sh(may_be_planted "$1" || exec "$@"; )sh"
      R"sh(printf "%s is missing, or another user may have put it there" "$1" >&2; exit 126)sh";
  command.insert(command.begin(), {"/bin/sh", "-c", std::string(kPlantedCheck) + kRun, "sh"});
  return command;
}

}  // namespace convene
