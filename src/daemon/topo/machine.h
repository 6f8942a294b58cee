// A host's hardware as plain data. CPUs and NUMA nodes have the kernel's numbers.
#pragma once

#include <string>
#include <vector>

#include "common/base/index_set.h"

namespace convene::topo {

enum class Level { package, numa, l3, l2, l1, core, hwthread };
inline constexpr std::size_t kLevels = 7;

// Throws for a word that names none.
Level level_named(std::string_view word);

struct Part {
  std::uint32_t index = 0;  // among all of its level, usable or not
  CpuSet cpus;              // the usable ones; never empty
};

enum class Vendor { nvidia, amd, intel };

struct Gpu {
  Vendor vendor = Vendor::nvidia;
  std::string uuid;  // if it is known
  CpuSet near;       // empty if it is not known
};

struct Machine {
  CpuSet cpus;  // those that this process may use
  std::uint32_t installed_cpus = 0;
  std::vector<Part> levels[kLevels];
  std::vector<Part> whole_levels[kLevels];  // with the CPUs that may not be used, too
  std::vector<Part> memories;               // by the kernel's number
  std::vector<Gpu> gpus;                    // in the order of their bus addresses
  bool is_real = true;                      // not from HWLOC_SYNTHETIC or HWLOC_XMLFILE

  const std::vector<Part>& parts(Level level) const { return levels[static_cast<int>(level)]; }
  // The same host, with only these of its CPUs usable.
  Machine within(const CpuSet& some_cpus) const;
  // "2 packages, 8 cores and 16 CPUs"
  std::string describe() const;
  CpuSet memories_near(const CpuSet& some_cpus) const;
  // "SK0:L30:L20-1:L10-1:CR0-1:HT0-3:NM0", from which PMIx clients tell what two ranks share.
  std::string locality_of(const CpuSet& some_cpus) const;
};

// Asks hwloc. Looking for GPUs takes ten times as long as the rest.
Machine probe_machine(bool with_gpus);
// Writes hwloc's XML for this host, with all that MPICH asks hwloc to find.
bool export_machine(const char* path);

}  // namespace convene::topo
