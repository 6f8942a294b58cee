#include "daemon/topo/location.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::topo {
namespace {

[[noreturn]] void refuse_location(const Machine& machine, std::string_view location) {
  fail("cannot bind to '{}': the host has {}", excerpt(location), machine.describe());
}

IndexSet parse_indexes(std::string_view text, std::string_view location) {
  const std::optional<IndexSet> indexes = IndexSet::parse(text);
  if (indexes && !indexes->empty()) return *indexes;
  fail("'{}' names no CPUs: write 0-3,8 or core:0-3 or package:1.core:0", excerpt(location));
}

// One step such as "core:0-3", which counts within each of `outer`.
std::vector<CpuSet> descend(const Machine& machine, const std::vector<CpuSet>& outer,
                            std::string_view step, std::string_view location) {
  const std::size_t colon = step.find(':');
  const std::string_view wanted = colon == std::string_view::npos ? "" : step.substr(colon + 1);
  const Level level = level_named(step.substr(0, colon));
  std::vector<CpuSet> chosen;
  for (const CpuSet& area : outer) {
    std::vector<CpuSet> inside;
    for (const Part& part : machine.whole_levels[static_cast<int>(level)]) {
      if (part.cpus.intersects(area)) inside.push_back(part.cpus.intersection(area));
    }
    if (wanted == "all") {
      std::erase_if(inside, [&](const CpuSet& cpus) { return !cpus.intersects(machine.cpus); });
      chosen.insert(chosen.end(), inside.begin(), inside.end());
      continue;
    }
    for (const std::uint32_t index : parse_indexes(wanted, location)) {
      if (index >= inside.size()) refuse_location(machine, location);
      chosen.push_back(inside[index]);
    }
  }
  return chosen;
}

CpuSet cpus_at_word(const Machine& machine, std::string_view word) {
  if (word.find(':') == std::string_view::npos) {
    CpuSet cpus = parse_indexes(word, word);
    if (!cpus.minus(machine.cpus).empty()) refuse_location(machine, word);
    return cpus;
  }
  std::vector<CpuSet> parts = {CpuSet::span(0, UINT32_MAX)};
  for (const std::string_view step : split(word, '.')) parts = descend(machine, parts, step, word);
  CpuSet cpus;
  for (const CpuSet& part : parts) {
    if (!part.intersects(machine.cpus)) refuse_location(machine, word);
    cpus.add(part.intersection(machine.cpus));
  }
  if (cpus.empty()) refuse_location(machine, word);
  return cpus;
}

}  // namespace

CpuSet cpus_at(const Machine& machine, std::string_view location) {
  CpuSet cpus;
  for (const std::string_view word : split(location, ' ')) {
    if (!word.empty()) cpus.add(cpus_at_word(machine, word));
  }
  return cpus;
}

}  // namespace convene::topo
