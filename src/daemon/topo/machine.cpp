#include "daemon/topo/machine.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::topo {
namespace {

constexpr std::string_view kNames[kLevels] = {"package", "numa", "l3",      "l2",
                                              "l1",      "core", "hwthread"};

CpuSet indices_of(const std::vector<Part>& parts, const CpuSet& cpus) {
  CpuSet indices;
  for (const Part& part : parts) {
    if (part.cpus.intersects(cpus)) indices.add(part.index);
  }
  return indices;
}

}  // namespace

Level level_named(std::string_view word) {
  for (std::size_t i = 0; i < kLevels; ++i) {
    if (kNames[i] == word) return static_cast<Level>(i);
  }
  fail("'{}' is not a part of a host", excerpt(word));
}

Machine Machine::within(const CpuSet& some_cpus) const {
  Machine smaller = *this;
  smaller.cpus = cpus.intersection(some_cpus);
  for (std::vector<Part>& level : smaller.levels) {
    for (Part& part : level) part.cpus = part.cpus.intersection(some_cpus);
    std::erase_if(level, [](const Part& part) { return part.cpus.empty(); });
  }
  return smaller;
}

std::string Machine::describe() const {
  std::string text =
      fmt::format("{}, {} and {}", counted(parts(Level::package).size(), "package"),
                  counted(parts(Level::core).size(), "core"), counted(cpus.size(), "CPU"));
  if (cpus.size() < installed_cpus) {
    text += fmt::format(" ({} of its {})", cpus.describe("CPU"), installed_cpus);
  }
  return text;
}

CpuSet Machine::memories_near(const CpuSet& some_cpus) const {
  return indices_of(memories, some_cpus);
}

std::string Machine::locality_of(const CpuSet& some_cpus) const {
  constexpr std::pair<std::string_view, Level> kTags[] = {
      {"SK", Level::package}, {"L3", Level::l3},       {"L2", Level::l2},  {"L1", Level::l1},
      {"CR", Level::core},    {"HT", Level::hwthread}, {"NM", Level::numa}};
  std::vector<std::string> fields;
  for (const auto& [tag, level] : kTags) {
    const CpuSet indices = indices_of(parts(level), some_cpus);
    if (!indices.empty()) fields.push_back(std::string(tag) + indices.to_string());
  }
  return join(fields, ":");
}

}  // namespace convene::topo
