#include "daemon/exec/mpi/linkage.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/os/devices.h"

namespace convene::exec {
namespace {

bool is_shell(std::string_view word) {
  constexpr std::string_view kShells[] = {"sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh"};
  return std::ranges::find(kShells, base_name(trim(word))) != std::end(kShells);
}

bool starts_a_shell(const std::string& path) {
  char start[128];
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // it may be a FIFO
  const std::string_view text(start, std::max<ssize_t>(read(file.get(), start, sizeof start), 0));
  return text.starts_with("#!") &&
         std::ranges::any_of(split(text.substr(2, text.find('\n') - 2), ' '), is_shell);
}

}  // namespace

bool names_a_shell(const std::vector<std::string>& words) {
  return std::ranges::any_of(
      words, [](const std::string& word) { return is_shell(word) || word.ends_with(".sh"); });
}

Linkage linkage_of(const Command& command) {
  Linkage linkage;
  bool uses_hwloc_itself = false;
  const std::string program = find_program(command);
  const std::vector<std::string> libraries = needed_libraries(program);
  linkage.is_shell_script = libraries.empty() && starts_a_shell(program);
  for (const std::string& library : libraries) {
    if (!linkage.mpi) linkage.mpi = mpi_of_library(library);
    linkage.uses_pmix |= library.starts_with("libpmix.so");
    uses_hwloc_itself |= library.starts_with("libhwloc.so");
  }
  if (linkage.mpi && linkage.mpi->speaks_pmix) {
    linkage.uses_pmix = true;
    linkage.needs_hwloc_plugins = uses_hwloc_itself || has_fabric_or_gpu();
  }
  return linkage;
}

}  // namespace convene::exec
