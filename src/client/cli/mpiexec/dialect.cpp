#include "client/cli/mpiexec/dialect.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "client/cli/mpiexec/rules.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/linked_mpi.h"

namespace convene::mpiexec {
namespace {

struct Owned {
  Launchers owners;
  std::string_view names;
};

// Flags that all take, and convene's own, are not here. Nor are those that only print.
constexpr Owned kOwnedFlags[] = {
    {kOpenMpi5,
     "prtemca pmixmca gpmixmca omca gomca output output-directory runtime-options rtos "
     "display set-env with-ft"},
    {kOpenMpi,
     "c x H N wd app mca gmca *pernode npersocket ppr by* *oversubscribe "
     "allow-run-as-root rank-by rankfile rf cpu-set cpu-list cpus-per-* bind-to-* "
     "use-hwthread-cpus tag-output timestamp-output output-filename prefix noprefix "
     "merge-stderr-to-stdout default-hostfile"},
    {kIntel,
     "perhost grr rr gwdir hosts-group genvexcl print-rank-map prepend-timestamp "
     "silent-abort ordered-output bootstrap-exec-args"},
    {kHydra,
     "f hosts hostlist ppn genv* env* l prepend-rank *-pattern outfile errfile usize "
     "iface launcher* bootstrap* rmk *able-auto-cleanup"},
};
// The fields of --map-by, --bind-to and --rank-by.
constexpr Owned kOwnedFields[] = {
    {kOpenMpi5, "package fill pe-list=* hwtcpus corecpus rankfile"},
    {kOpenMpi, "slot node ppr seq span pe=* *oversubscribe overload-allowed cpu-list"},
    {kMpich, "user"},
};
constexpr Owned kPersonalities[] = {{kOpenMpi, "ompi"},
                                    {kOpenMpi4, "ompi4"},
                                    {kOpenMpi5, "ompi5"},
                                    {kMpich, "hydra"},
                                    {kIntel, "intel"}};
// A program that comes with each. Intel MPI has MPICH's as well.
constexpr Owned kCompanions[] = {{kOpenMpi5, "prterun"},
                                 {kOpenMpi4, "orterun"},
                                 {kIntel, "hydra_bstrap_proxy"},
                                 {kMpich, "hydra_pmi_proxy"}};

Launchers owners_of(std::span<const Owned> table, std::string_view name) {
  for (const Owned& row : table) {
    if (is_listed(name, row.names)) return row.owners;
  }
  return kAnyLauncher;
}

std::vector<std::string_view> path_directories() {
  const char* path = getenv("PATH");
  return split(path != nullptr ? path : "", ':');
}

bool is_runnable(const std::string& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode) && (facts.st_mode & 0111) != 0;
}

std::string locate(const std::string& program) {
  if (program.find('/') != std::string::npos) return program;
  for (const std::string_view directory : path_directories()) {
    std::string path = fmt::format("{}/{}", directory, program);
    if (is_runnable(path)) return path;
  }
  return program;
}

}  // namespace

void Dialect::note_flag(std::string_view name, std::string_view value) {
  possible_ &= owners_of(kOwnedFlags, name);
  if (name == "map-by" || name == "bind-to" || name == "rank-by") {
    for (const std::string_view field : split(value, ':')) {
      possible_ &= owners_of(kOwnedFields, lower_case(field));
    }
  }
  is_stated_ = possible_ != kAnyLauncher;
}

void Dialect::declare(std::string_view personality) {
  possible_ = owners_of(kPersonalities, personality);
  is_stated_ = true;
}

void Dialect::note_variable(Launchers readers) {
  narrow(readers);
  is_stated_ |= is(readers) && readers != kAnyLauncher;
}

// The program may follow a wrapper and its options, as in "taskset -c 0,1 ./app".
void Dialect::note_command(std::span<const std::string> words) {
  constexpr std::size_t kMostWords = 10;
  for (const std::string& word : words.first(std::min(words.size(), kMostWords))) {
    if (possible_ != kAnyLauncher) return;
    if (word.starts_with('-')) continue;
    const std::string path = locate(word);
    if (!is_runnable(path)) continue;
    for (const std::string& library : needed_libraries(path)) {
      if (const auto mpi = mpi_of_library(library)) narrow(mpi->speaks_pmix ? kOpenMpi : kHydra);
    }
  }
}

void Dialect::note_installation() {
  if (possible_ != kOpenMpi && possible_ != kHydra) return;
  for (const std::string_view directory : path_directories()) {
    for (const auto& [launcher, name] : kCompanions) {
      if (may_be(launcher) && is_runnable(fmt::format("{}/{}", directory, name))) {
        return narrow(launcher);
      }
    }
  }
}

void Dialect::narrow(Launchers some) {
  if ((possible_ & some) != 0) possible_ &= some;
}

}  // namespace convene::mpiexec
