#include "common/wire/job.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace convene::wire {

std::uint64_t ranks_asked(const std::vector<Program>& programs) {
  std::uint64_t ranks = 0;
  for (const Program& program : programs) ranks += program.count;
  return ranks;
}

std::string JobSpec::shown_name() const {
  return name.empty() ? std::string(base_name(programs.front().argv.front())) : name;
}

std::uint32_t JobSpec::program_of(Rank rank) const {
  std::uint32_t program = 0;
  while (program + 1 < programs.size() && rank >= programs[program].count) {
    rank -= programs[program++].count;
  }
  return program;
}

std::vector<std::uint32_t> JobSpec::program_sizes() const {
  std::vector<std::uint32_t> sizes;
  sizes.reserve(programs.size());
  for (const Program& program : programs) sizes.push_back(program.count);
  return sizes;
}

void JobSpec::fields(Fields& f) {
  f("name", name)("programs", programs)("placement", placement);
  f("queues", queues)("wanted", wanted)("binding", binding);
  f("env", env)("directory", directory)("limits", limits)("umask", umask)("torch", torch);
  f("shipment", shipment);
  f("input", input)("input_rank", input_rank)("terminal", terminal);
  f("keep_going", keep_going)("grace", grace)("join_notice", join_notice);
  f("report_ranks", report_ranks)("environment", environment);
  f("universe_size", universe_size)("max_restarts", max_restarts);
  f("ulfm", ulfm)("min_hosts", min_hosts)("host_wait", host_wait);
  f("stall_notice", stall_notice)("stall_after", stall_after)("watch", watch);
  f("preimport", preimport);
  f("first_attempt", first_attempt)("attempt", attempt)("main", main)("index", index);
  f("cpu_shares", cpu_shares)("jobs_at_once", jobs_at_once);
  f("number", number)("run", run)("parent", parent)("parent_rank", parent_rank)("preput", preput);
  f("origin", origin);
  f("master_address", master_address)("master_port", master_port);
}

std::string job_id(std::string_view tree_id, JobNumber number) {
  return number == 1 ? std::string(tree_id) : fmt::format("{}.{}", tree_id, number);
}

JobNumber job_number(std::string_view tree_id, std::string_view id) {
  if (!id.starts_with(tree_id)) return 0;
  id.remove_prefix(tree_id.size());
  if (id.empty()) return 1;
  return id[0] == '.' ? parse_number<JobNumber>(id.substr(1)).value_or(0) : 0;
}

void RankExit::fields(Fields& f) {
  f("rank", rank)("pid", pid)("code", code)("signal", signal);
  f("ended_by_convene", ended_by_convene)("out_of_memory", out_of_memory);
  f("outlived_grace", outlived_grace)("last_words", last_words)("is_bystander", is_bystander);
  f("wall_time", wall_time)("cpu_time", cpu_time)("peak_kib", peak_kib);
}

const char* name_of(JobState state) {
  constexpr const char* kNames[] = {"queued", "starting", "running", "ending", "ended"};
  return state <= JobState::ended ? kNames[static_cast<int>(state)] : "unknown";
}

void JobSummary::fields(Fields& f) {
  f("number", number)("run", run)("id", id)("name", name)("command", command)("state", state);
  f("size", size)("placement", placement)("program_sizes", program_sizes);
  f("joined", joined)("exited", exited)("dead", dead)("cause", cause);
  f("submitted_at", submitted_at)("started_at", started_at)("ended_at", ended_at)("main", main)(
      "index", index);
  f("attempt", attempt)("cpus_per_rank", cpus_per_rank)("runs_ahead", runs_ahead)("grace", grace);
}

}  // namespace convene::wire
