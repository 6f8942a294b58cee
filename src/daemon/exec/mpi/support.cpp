#include "daemon/exec/mpi/support.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/os/devices.h"
#include "common/os/run_directory.h"
#include "daemon/exec/mpi/recent_linkages.h"

namespace convene::exec {
namespace {

// Below this, asking the server for each value costs less than starting it ahead of the ranks.
constexpr std::size_t kRanksToShareAStore = 16;
// Fewer ranks probe the host sooner than one more process can do it for them.
constexpr std::size_t kRanksToShareATopology = 8;
// A host has about 3,000 pseudo-terminals, for all of its users.
constexpr std::size_t kMostRanksOnTerminals = 512;

}  // namespace

MpiSupport::MpiSupport(const Services& services, const core::Job& job)
    : services_(services),
      number_(job.number()),
      id_(wire::job_id(services_.host.tree_id, number_)),
      pmix_(services_.loop, services_.children, services_.host.run_directory + '/' + id_,
            {[this] { return pmix_environment(); },
             [this](const std::string& problem) {
               core::Node& node = services_.core();
               node.on_trouble(wire::own_failure(
                   fmt::format("on {}, {}", node.context().name_of(services_.host.index), problem),
                   number_));
             }}),
      segments_(std::in_place, services_.host.run_directory, id_),
      watch_due_(services_.loop, [this] {
        if (!any_joined()) watch_.emplace(watched_);
      }) {}

void MpiSupport::prepare(const core::Job& job, io::Callback on_ready) {
  may_use_terminals_ = job.ranks.size() <= kMostRanksOnTerminals;
  names_a_shell_ = std::ranges::any_of(
      job.spec.programs, [](const wire::Program& program) { return names_a_shell(program.argv); });
  // One rank needs nothing else from a look at its program, and a script is seldom in PATH.
  const bool has_path = job.spec.programs.front().argv.front().find('/') != std::string::npos;
  if (job.spec.size() == 1 && (names_a_shell_ || !has_path)) return on_ready();
  on_ready_ = std::move(on_ready);
  has_one_program_ = job.spec.programs.size() == 1;
  // libpmix keeps one kind of store for a job, so all of its ranks must link the same library.
  may_share_store_ = has_one_program_ && job.ranks.size() >= kRanksToShareAStore;
  const bool is_of_array = job.spec.index != wire::kNoIndex && job.spec.parent == 0;
  const JobNumber array = is_of_array ? job.spec.run : 0;
  RecentLinkages& recent = services_.recent_linkages;
  if (const Linkage* known = recent.find(array)) return on_inspected(*known);

  const wire::Program& program = job.spec.programs.front();
  const auto command = std::make_shared<Command>();
  command->argv = {program.argv.front()};
  command->directory = working_directory(job.spec, program);
  const auto path =
      find_variable(program.env, "PATH").value_or(find_variable(job.spec.env, "PATH").value_or(""));
  if (!path.empty()) command->env = {fmt::format("PATH={}", path)};
  inspection_ = std::make_shared<MpiSupport*>(this);
  services_.children.submit(
      [asker = std::weak_ptr(inspection_), command, array, &recent](Starter&) -> io::Callback {
        return [asker, array, &recent, linkage = linkage_of(*command)] {
          if (array != 0) recent.keep(array, linkage);
          if (const auto self = asker.lock()) (*self)->on_inspected(linkage);
        };
      });
}

void MpiSupport::on_inspected(const Linkage& linkage) {
  linkage_ = linkage;
  const bool has_started = linkage.uses_pmix && pmix_.start_early(may_share_store_);
  if (has_started && may_share_store_) return;
  if (on_ready_) std::exchange(on_ready_, nullptr)();
}

void MpiSupport::on_pmix_ready(std::string_view shared_store) {
  pmix_.on_ready();
  if (segments_) segments_->note_pmix_job(wire::job_name(id_));
  shared_store_ = shared_store;
  if (on_ready_) std::exchange(on_ready_, nullptr)();
}

void MpiSupport::describe(JobFacts& facts) const {
  facts.pmix_port = pmix_.port();
  facts.pmix_store = shared_store_;
  // MPICH 4 and Intel MPI end with shutdown() on PMI_FD, which would leave a script's next program
  // with a dead socket. On a pseudo-terminal that call does nothing.
  facts.pmi_on_terminal = may_use_terminals_ && (names_a_shell_ || linkage_.is_shell_script);
  facts.needs_hwloc_plugins = linkage_.needs_hwloc_plugins || !has_one_program_;
}

void MpiSupport::on_rank_started(Rank rank, pid_t pid) {
  if (rank != 0) return;
  const core::Job* job = services_.core().find_job(number_);
  if (job == nullptr || job->spec.size() == 1) return;
  watched_ = pid;
  watch_due_.start(MpiWatch::kFirstLook);
}

void MpiSupport::on_front_event(const core::FrontEvent& event) {
  using Kind = core::FrontEvent::Kind;
  if (event.kind == Kind::pmix_ready) return on_pmix_ready(event.text);
  if (event.kind == Kind::wants_topology) {
    if (!topology_) consider_sharing_topology(event.from.rank);
    return topology_ ? topology_->ask(event.answer) : event.answer("");
  }
  watch_.reset();
  if (!segments_) return;
  if (event.kind == Kind::pmi_job_name) segments_->note_pmi_job(event.text);
  if (event.kind == Kind::pmi_value) segments_->note_pmi_value(event.text);
}

// Only ranks that would all find the same may share. A wrapper may put each in a container or a
// cpuset of its own, each may be shown other GPUs, and hwloc's variables may describe another host.
void MpiSupport::consider_sharing_topology(Rank asker) {
  const core::Job* job = services_.core().find_job(number_);
  if (job == nullptr || job->ranks.size() < kRanksToShareATopology) return;
  if (!linkage_.mpi || !has_one_program_ || has_gpu()) return;
  const auto has_gpus = [](const core::LocalRank& rank) { return !rank.binding.gpus.empty(); };
  if (std::ranges::any_of(job->ranks, has_gpus)) return;
  std::vector<std::string> env =
      users_environment(job->spec, job->spec.programs.front(), services_.host);
  const auto is_for_hwloc = [](const std::string& entry) { return entry.starts_with("HWLOC_"); };
  if (std::ranges::any_of(env, is_for_hwloc)) return;
  topology_.emplace(services_.loop, services_.children,
                    fmt::format("{}/topology-{}.xml", services_.host.run_directory, id_),
                    job->at(asker).pid, std::move(env));
}

void MpiSupport::before_ending(const std::vector<pid_t>& ranks) {
  if (ranks.empty() || !segments_ || !segments_->may_be_in_the_making()) return;
  for (const pid_t rank : ranks) killpg(rank, SIGSTOP);  // or they would make more meanwhile
  for (const pid_t rank : ranks) segments_->note_those_held_by(rank);
}

void MpiSupport::finish(io::Callback on_finished) {
  watch_due_.cancel();
  on_ready_ = nullptr;
  inspection_.reset();
  topology_.reset();
  pmix_.await_exit([this, on_finished = std::move(on_finished)] {
    segments_.reset();
    on_finished();
  });
}

std::string MpiSupport::diagnosis() {
  const core::Job* job = services_.core().find_job(number_);
  const std::optional<LinkedMpi> mpi = linkage_.mpi || !watch_ ? linkage_.mpi : watch_->seen();
  if (!mpi || job == nullptr || job->spec.size() == 1 || job->ending || !job->local.contains(0))
    return {};
  const char* cause =
      mpi->speaks_pmix && pmix_.port() == 0 ? "PMIx needs the loopback interface, which is down"
      : !linkage_.mpi
          ? "a wrapper may have cleared the environment, as `env -i`, sudo and containers do"
      : !job->spec.programs.front().unset.empty()
          ? "--unset may have removed a variable that the library needs"
          : "the library may be built for one launcher only, such as srun; or MPI_Init was not "
            "called";
  return fmt::format(
      "no rank contacted convene, though the program uses {} ({}),\n"
      "so it probably ran as {} separate jobs of one rank each\n{}",
      mpi->family, printable(mpi->library), job->spec.size(), cause);
}

bool MpiSupport::any_joined() const {
  const core::Job* job = services_.core().find_job(number_);
  return job == nullptr || std::any_of(job->ranks.begin(), job->ranks.end(), [](const auto& rank) {
           return rank.front != core::Front::none;
         });
}

// The ranks' libraries are not the server's. It finds their libpmix itself, unless the user names
// one.
std::vector<std::string> MpiSupport::pmix_environment() const {
  std::vector<std::string> entries;
  std::string directory;
  if (const core::Job* job = services_.core().find_job(number_)) {
    directory = job->spec.directory;
    entries = users_environment(job->spec, job->spec.programs.front(), services_.host);
  }
  std::erase_if(entries, [](const std::string& entry) {
    return entry.starts_with("CONVENE_JOB") || entry.starts_with("CONVENE_SOCKET=") ||
           entry.starts_with("LD_PRELOAD=") || entry.starts_with("LD_LIBRARY_PATH=");
  });
  if (const auto library = find_variable(entries, "CONVENE_LIBPMIX")) {
    entries.push_back(fmt::format("LD_PRELOAD={}", *library));
  }
  entries.push_back("CONVENE_JOB=" + id_);
  entries.push_back("CONVENE_JOB_WDIR=" + directory);
  entries.push_back("CONVENE_SOCKET=" + socket_path_in(services_.host.run_directory));
  return entries;
}

}  // namespace convene::exec
