#include "daemon/exec/rank_start.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/os/system.h"
#include "daemon/exec/job_mark.h"
#include "daemon/exec/python/warm_job.h"
#include "daemon/travel/own_copy.h"

namespace convene::exec {
namespace {

std::vector<std::pair<int, rlimit>> limits_of(const wire::JobSpec& spec) {
  constexpr std::pair<std::string_view, int> kResources[] = {
      {"stack", RLIMIT_STACK}, {"memlock", RLIMIT_MEMLOCK}, {"nofile", RLIMIT_NOFILE}};
  std::vector<std::pair<int, rlimit>> limits;
  for (const wire::ResourceLimit& wanted : spec.limits) {
    for (const auto& [name, resource] : kResources) {
      rlimit limit{};
      if (wanted.name != name || getrlimit(resource, &limit) != 0) continue;
      const rlim_t soft = std::min(
          wanted.soft < 0 ? RLIM_INFINITY : static_cast<rlim_t>(wanted.soft), limit.rlim_max);
      if (std::exchange(limit.rlim_cur, soft) != soft) limits.emplace_back(resource, limit);
    }
  }
  return limits;
}

// A raw one, whose reader is the daemon's end. A host has only so many.
std::optional<Pipe> make_terminal() {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Fd master(posix_openpt(kFlags));
  if (!master || unlockpt(master.get()) != 0) return std::nullopt;
  Fd slave(ioctl(master.get(), TIOCGPTPEER, kFlags));
  termios settings{};
  if (!slave || tcgetattr(slave.get(), &settings) != 0) return std::nullopt;
  fchmod(slave.get(), 0600);  // devpts lets the group tty write
  cfmakeraw(&settings);
  tcsetattr(slave.get(), TCSANOW, &settings);
  return Pipe{std::move(master), std::move(slave)};
}

// The daemon's end, and the rank's.
std::pair<Fd, Fd> make_pmi_line(bool on_terminal) {
  std::optional<Pipe> terminal = on_terminal ? make_terminal() : std::nullopt;
  if (!terminal) return make_socket_pair();
  return {std::move(terminal->reader), std::move(terminal->writer)};
}

}  // namespace

Pipe make_output(bool on_terminal) {
  std::optional<Pipe> terminal = on_terminal ? make_terminal() : std::nullopt;
  return terminal ? std::move(*terminal) : make_pipe();
}

RankRecipe::RankRecipe(const core::Job& job, const HostFacts& host, const JobFacts& facts)
    : terminal_(job.spec.terminal),
      pmi_on_terminal_(facts.pmi_on_terminal),
      watch_(job.spec.watch),
      warm_(facts.warm) {
  const wire::JobSpec& spec = job.spec;
  for (const core::LocalRank& rank : job.ranks) bindings_.push_back(rank.binding);
  if (spec.input == wire::InputMode::all) readers_ = job.local;
  if (spec.input == wire::InputMode::one_rank) readers_.add(spec.input_rank);
  Rank end = 0;
  for (const wire::Program& program : spec.programs) {
    end += program.count;
    if (!RankSet::span(end - program.count, end).intersects(job.local)) continue;
    Environment environment(spec, program, host, facts, bindings_.front());
    auto command = std::make_unique<Command>();
    command->argv = program.argv;
    command->env = environment.shared();
    command->directory = working_directory(spec, program);
    command->limits = limits_of(spec);
    command->limits.push_back(mark_of_job(job.number()));
    command->may_be_traced = true;
    command->umask = static_cast<int>(spec.umask);
    command->ignores_sigpipe = spec.ulfm;  // or Open MPI dies of a send to a dead rank over TCP
    programs_.push_back(
        {spec.program_of(end - 1), end, std::move(environment), std::move(command)});
  }
}

const RankRecipe::Program& RankRecipe::program_of(Rank rank) const {
  return *std::partition_point(programs_.begin(), programs_.end(),
                               [&](const Program& each) { return each.end <= rank; });
}

std::vector<std::string> RankRecipe::environment_of(Rank rank, std::uint32_t local_rank) const {
  const Environment& environment = program_of(rank).environment;
  std::vector<std::string> entries = environment.of_rank(rank, local_rank, bindings_[local_rank]);
  entries.insert(entries.end(), environment.shared().begin(), environment.shared().end());
  std::erase_if(entries, [](const std::string& entry) {
    return entry.starts_with("PMI_FD=") || entry.starts_with("CONVENE_WATCH=");
  });
  return entries;
}

StartedRank RankRecipe::start(Starter& starter, Rank rank, std::uint32_t local_rank) const try {
  if (watch_ || warm_) travel::require_own_copy_intact();  // such ranks load files from it
  const Program& program = program_of(rank);
  Pipe input = readers_.contains(rank) ? make_pipe() : Pipe{};
  Pipe output = make_output(terminal_);
  Pipe errors = make_pipe();
  auto [pmi, ranks_pmi] = make_pmi_line(pmi_on_terminal_);
  for (const Fd* own : {&input.writer, &output.reader, &errors.reader, &pmi}) {
    if (*own) set_nonblocking(own->get());
  }
  const wire::RankBinding& binding = bindings_[local_rank];
  const Instance instance{
      {input.reader.get(), output.writer.get(), errors.writer.get(), ranks_pmi.get()},
      program.environment.of_rank(rank, local_rank, binding),
      binding.cpus,
      binding.numa_nodes,
      program.environment.pid_variable()};
  const Millis now = monotonic_millis();
  return {warm_ ? warm_->start(starter, program.index, *program.command, instance)
                : starter.start(*program.command, instance),
          now,
          std::move(input.writer),
          std::move(output.reader),
          std::move(errors.reader),
          std::move(pmi)};
} catch (const Error& error) {
  return {{0, wire::kOwnFailureStatus, error.what()}};
}

}  // namespace convene::exec
