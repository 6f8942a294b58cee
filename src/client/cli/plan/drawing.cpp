#include "client/cli/plan/drawing.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/base/text.h"

namespace convene {
namespace {

constexpr std::size_t kRowWidth = 64;

using RanksByCpu = std::map<std::uint32_t, RankSet>;

// The ranks on a core; on each of its hardware threads, if those differ.
std::string cell_of(const wire::CoreSummary& core, RanksByCpu& ranks_by_cpu) {
  std::vector<std::string> threads;
  for (const std::uint32_t cpu : core.cpus) {
    threads.push_back(ranks_by_cpu[cpu].empty() ? "." : ranks_by_cpu[cpu].to_string());
  }
  if (std::ranges::count(threads, threads[0]) == std::ssize(threads)) threads.resize(1);
  return join(threads, "|");
}

struct Row {
  std::string place;
  RankSet cores;
  std::string cells;
};

std::string draw_cores(const std::vector<wire::CoreSummary>& cores, RanksByCpu& ranks_by_cpu) {
  std::vector<std::string> cells;
  std::size_t cell_width = 0;
  bool shows_numa = false;
  for (const wire::CoreSummary& core : cores) {
    cell_width = std::max(cell_width, cells.emplace_back(cell_of(core, ranks_by_cpu)).size());
    shows_numa |= core.numa != core.package;
  }
  std::vector<Row> rows;
  std::size_t label_width = 0;
  for (std::size_t i = 0; i < cores.size(); ++i) {
    std::string place = fmt::format("package {}", cores[i].package);
    if (shows_numa) place += fmt::format("  numa {}", cores[i].numa);
    if (rows.empty() || rows.back().place != place || rows.back().cells.size() >= kRowWidth) {
      rows.push_back({place});
    }
    rows.back().cores.add(cores[i].index);
    rows.back().cells += fmt::format("[{:>{}}]", cells[i], cell_width);
    label_width =
        std::max(label_width, place.size() + 2 + rows.back().cores.describe("core").size());
  }
  std::string text;
  for (const Row& row : rows) {
    text += fmt::format("  {:{}}  {}\n", row.place + "  " + row.cores.describe("core"), label_width,
                        row.cells);
  }
  return text;
}

std::string describe(const wire::RankBinding& binding, bool binds_memory) {
  std::string text = "not bound";
  if (!binding.cpus.empty()) {
    text = fmt::format("CPU{} {}", binding.cpus.size() == 1 ? "" : "s", binding.cpus.to_string());
  }
  if (binds_memory && !binding.numa_nodes.empty()) {
    text += "; memory of " + binding.numa_nodes.describe("NUMA node");
  }
  if (!binding.gpus.empty()) {
    text += fmt::format("; GPU{} {}", binding.gpus.size() == 1 ? "" : "s",
                        printable(join(binding.gpus, ",")));
  }
  return text;
}

}  // namespace

std::string draw_host(const wire::BindResult& binding, const RankSet& ranks, bool binds_memory) {
  RanksByCpu ranks_by_cpu;
  std::string lines;
  std::size_t local_rank = 0;
  for (const Rank rank : ranks) {
    const wire::RankBinding& own = binding.ranks.at(local_rank++);
    for (const std::uint32_t cpu : own.cpus) ranks_by_cpu[cpu].add(rank);
    lines += fmt::format("  rank {}: {}\n", rank, describe(own, binds_memory));
  }
  return ranks_by_cpu.empty() ? lines : draw_cores(binding.cores, ranks_by_cpu) + lines;
}

}  // namespace convene
