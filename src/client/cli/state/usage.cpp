#include "client/cli/state/usage.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/cli/jobs/job_view.h"
#include "client/cli/state/explanation.h"
#include "common/base/text.h"

namespace convene {

struct Usage::Row {
  const Snapshot* job = nullptr;
  RankSet ranks;
  std::optional<double> cpu;
  std::uint64_t memory = 0;
  Millis cpu_time = 0;
  bool states_differ = false;

  std::vector<std::string> cells() const {
    const RankView& first = job->ranks[ranks.front()];
    const bool has_pid = ranks.size() == 1 && first.pid();
    return {job->job.name,
            ranks.to_string(),
            job->host_of(ranks.front()).value_or(""),
            has_pid ? std::to_string(*first.pid()) : "",
            std::string(states_differ ? "mixed" : name_of(first.condition)),
            cpu ? fmt::format("{:.0f}", *cpu) : "",
            memory != 0 ? format_bytes(memory) : "",
            memory != 0 ? format_duration(cpu_time) : ""};
  }
};

void Usage::update(std::vector<Snapshot> jobs) {
  earlier_.clear();
  for (Snapshot& job : jobs_) earlier_[job.job.id] = std::move(job.ranks);
  jobs_ = std::move(jobs);
}

std::optional<double> Usage::cpu_percent(const Snapshot& job, Rank rank) const {
  const auto found = earlier_.find(job.job.id);
  if (found == earlier_.end() || rank >= found->second.size()) return std::nullopt;
  const RankView& before = found->second[rank];
  const RankView& now = job.ranks[rank];
  if (!before.is_alive() || !now.is_alive() || now.sampled_at <= before.sampled_at) {
    return std::nullopt;
  }
  const Millis used = std::max<Millis>(now.report.cpu_time - before.report.cpu_time, 0);
  const Millis per_mille = 1000 * used / (now.sampled_at - before.sampled_at);
  return static_cast<double>(per_mille) / 10;
}

std::vector<Usage::Row> Usage::rows(bool by_host) const {
  std::vector<Row> all;
  for (const Snapshot& job : jobs_) {
    std::map<std::uint32_t, Row> groups;
    for (Rank rank = 0; rank < job.ranks.size(); ++rank) {
      const RankView& view = job.ranks[rank];
      Row& row = groups[by_host ? view.host : rank];
      row.job = &job;
      row.ranks.add(rank);
      if (const auto cpu = cpu_percent(job, rank)) row.cpu = row.cpu.value_or(0) + *cpu;
      row.memory += view.report.memory;
      row.cpu_time += view.report.cpu_time;
      if (view.condition != job.ranks[row.ranks.front()].condition) row.states_differ = true;
    }
    for (auto& [group, row] : groups) all.push_back(std::move(row));
  }
  return all;
}

std::string Usage::render(const Screen& screen) const {
  constexpr std::size_t kOtherLines = 4;
  const std::size_t room = std::max(screen.rows, kOtherLines + 1) - kOtherLines;
  std::size_t ranks = 0;
  for (const Snapshot& job : jobs_) ranks += job.ranks.size();
  std::vector<Row> shown = rows(/*by_host=*/ranks > room);
  if (shown.size() > room) {
    std::stable_sort(shown.begin(), shown.end(),
                     [](const Row& one, const Row& other) { return one.cpu > other.cpu; });
  }
  Table table({"JOB", "RANK", "HOST", ">PID", "STATE", ">CPU%", ">MEMORY", ">CPU TIME"});
  double cpu = 0;
  std::uint64_t memory = 0;
  for (const Row& row : shown) {
    if (table.size() < room) table.add(row.cells());
    cpu += row.cpu.value_or(0);
    memory += row.memory;
  }
  return fmt::format("{}, {}: {:.1f} CPUs, {}\n{}{}", counted(jobs_.size(), "job"),
                     counted(ranks, "rank"), cpu / 100, format_bytes(memory), table.render(screen),
                     shown.size() > room ? fmt::format("and {} more\n", shown.size() - room) : "");
}

Json Usage::to_json() const {
  return Json::array(jobs_, [&](const Snapshot& job) {
    const auto rank = [&](Rank each) {
      const RankView& view = job.ranks[each];
      Json made = json_of(job, each);
      made.set("cpu_percent", cpu_percent(job, each));
      made.set("cpu_time_ms", view.is_alive() ? Json(view.report.cpu_time) : Json());
      made.set("memory_bytes", view.is_alive() ? Json(view.report.memory) : Json());
      return made;
    };
    return json_of(job.job).set("ranks", Json::array(RankSet::span(0, job.ranks.size()), rank));
  });
}

}  // namespace convene
