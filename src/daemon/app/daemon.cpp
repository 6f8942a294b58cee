#include "daemon/app/daemon.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/os/cpu_quota.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"
#include "daemon/app/queries.h"

namespace convene::app {
namespace {

constexpr std::size_t kDescriptorsPerRank = 7;
constexpr std::size_t kDescriptorsPerChild = 4;
constexpr std::size_t kDescriptorsOfPool = 4096;
constexpr std::size_t kOwnDescriptors = 48;

exec::HostFacts guarded_host(exec::Warden& warden, const wire::Welcome& welcome,
                             Millis dead_after) {
  exec::HostFacts host{welcome.tree_id, welcome.place.host,
                       new_run_directory_path(welcome.tree_id, welcome.place.host),
                       cpu_allowance()};
  warden.guard(host.run_directory, dead_after);
  return host;
}

}  // namespace

Daemon::Daemon(io::Loop& loop, exec::Children& children, exec::Warden& warden,
               net::Membership membership)
    : loop_(loop),
      children_(children),
      warden_(warden),
      spec_(std::make_shared<wire::TreeSpec>(std::move(membership.welcome.tree))),
      host_(guarded_host(warden, membership.welcome, net::patience_of(*spec_))),
      run_directory_(host_.run_directory),
      node_(host_.tree_id, spec_, membership.welcome.place, unix_millis() - monotonic_millis()),
      effects_due_(loop, [this] { carry_out_effects(); }),
      core_deadline_(loop,
                     [this] {
                       core_deadline_at_ = core::kNever;
                       core().on_deadline();
                     }),
      heartbeat_(loop, [this] { beat(); }),
      departure_(loop, [this] { return holdup(); }),
      slurm_signals_(loop, wire::launcher_traits(spec_->launcher).is_job_step,
                     [this](const wire::SignalRanks& order) {
                       exec::JobRunner* runner = runner_of(order.job);
                       if (runner != nullptr) runner->signal(order.signal, order.ending);
                     }),
      own_signals_(loop, children, slurm_signals_,
                   {.core = [this]() -> core::Node& { return core(); },
                    .is_running_here = [this](JobNumber job) { return runners_.contains(job); },
                    .carry_out_effects = [this] { carry_out_effects(); },
                    .depart = [this] { departure_.begin(); }}),
      peers_(
          loop, [this]() -> core::Node& { return core(); },
          [this](const core::FrontEvent& event) {
            exec::JobRunner* runner = runner_of(event.from.job);
            return runner != nullptr && runner->on_front_event(event);
          },
          socket_path_in(host_.run_directory)),
      recorder_(loop, children, peers_, [this] { departure_.review(); }),
      shipper_(
          loop, children, [this]() -> core::Node& { return core(); },
          [this] { departure_.review(); }),
      services_{.loop = loop,
                .children = children,
                .host = host_,
                .master_ports = master_ports_,
                .recent_linkages = recent_linkages_,
                .warm_runs = warm_runs_,
                .shipper = shipper_,
                .core = [this]() -> core::Node& { return core(); },
                .serve_pmi = [this](Proc rank, Fd fd) { peers_.add_pmi(rank, std::move(fd)); },
                .read_last_words = [this](Proc rank) { peers_.read_pmi_now(rank); },
                .hang_up = [this](JobNumber job) { peers_.hang_up(job); },
                .has_one_job = [this] { return runners_.size() == 1; },
                .on_finished = [this](JobNumber job) { on_job_finished(job); }},
      tree_(loop, children, std::move(membership),
            {.core = services_.core,
             .on_parent_lost = std::bind_front(&Daemon::on_parent_lost, this),
             .on_reached = [this](const std::string& address) { on_reached(address); },
             .on_child_gone = [this] { departure_.review(); }}),
      queries_(std::make_unique<Queries>(*this)) {}

Daemon::~Daemon() = default;

void Daemon::adopt_launcher(Fd connection, std::string_view received) {
  const wire::ClientId launcher = peers_.adopt(std::move(connection), received);
  if (!wire::launcher_traits(spec_->launcher).remote_command.empty()) return;
  const wire::Bootstrap bootstrap{tree_.bootstrap_line()};
  peers_.deliver({launcher, wire::Bootstrap::kKind, 0, Bytes(wire::encode(bootstrap))});
}

void Daemon::run() {
  log(LogLevel::info, "host {} of tree {} is up, in {}", host_.index, host_.tree_id,
      host_.run_directory);
  const std::size_t children = node_.context().shape.branches().size();
  if (children > 0 || !spec_->pool.empty()) {
    // Threads start before the jobs' sizes are known.
    children_.expect_descriptors(kDescriptorsOfPool + kDescriptorsPerChild * children);
  }
  if (host_.index == kRootHost) {
    slurm_clock_.emplace(loop_, children_, [this] {
      core().on_client_frame({wire::kNoClient, wire::Examine::kKind});
    });
  }
  core().tell_root(wire::HostUp{host_.cpus});
  tree_.start_children();
  carry_out_effects();
  run_directory_.sweep_abandoned();  // while the first ranks start
  heartbeat_.start(wire::Heartbeat::interval(spec_->dead_after));
  loop_.run();
}

core::Node& Daemon::core() {
  node_.set_time(monotonic_millis());
  effects_due_.soon();
  return node_;
}

void Daemon::carry_out_effects() {
  for (core::Effects effects; !(effects = node_.take_effects()).empty();) {
    for (const core::Order& order : effects.orders) {
      std::visit([this](const auto& each) { carry_out(each); }, order);
    }
    peers_.respond(effects.responses);
    for (const core::Send& send : effects.sends) {
      send.hop == host_.index ? node_.on_frame(host_.index, send.frame)
                              : tree_.send(send.hop, send.frame);
    }
  }
  effects_due_.cancel();
  peers_.answer_death_watchers();
  if (const Millis deadline = node_.next_deadline(); deadline < core_deadline_at_) {
    core_deadline_at_ = deadline;
    core_deadline_.start(deadline - monotonic_millis());
  }
}

exec::JobRunner* Daemon::runner_of(JobNumber job) {
  const auto found = runners_.find(job);
  return found != runners_.end() ? found->second.get() : nullptr;
}

void Daemon::carry_out(const core::StartRanks& order) {
  const core::Job* job = node_.find_job(order.job);
  if (job == nullptr) return;
  log(LogLevel::info, "job {} starts {}", wire::job_id(host_.tree_id, order.job),
      job->local.describe());
  children_.expect_descriptors(kOwnDescriptors + kDescriptorsPerRank * job->ranks.size());
  if (job->spec.queues) restore_run_directory();
  const auto runner = std::make_shared<exec::JobRunner>(services_, *job);
  runners_[order.job] = runner;
  update_warden();
  if (departure_.has_begun()) return runner->fail_to_start("its daemon is stopping");
  try {
    runner->start(*job);
  } catch (const Error& error) {
    runner->fail_to_start(error.what());
  }
}

void Daemon::carry_out(const wire::Input& order) {
  if (exec::JobRunner* runner = runner_of(order.job)) runner->feed_input(order.data);
}

void Daemon::carry_out(const wire::OutputTaken& order) {
  if (exec::JobRunner* runner = runner_of(order.job)) runner->grant_output(order.bytes);
}

void Daemon::carry_out(const wire::Prepare& order) {
  if (host_.address.empty()) return awaiting_address_.push_back(order.job);
  core().tell_root(wire::Prepared{order.job, host_.address, master_ports_.reserve(order.job)});
}

void Daemon::carry_out(const wire::Query& order) {
  queries_->answer(order);
}

// Ranks are still here only if the root has given up on this host.
void Daemon::carry_out(const wire::Forget& order) {
  log(LogLevel::info, "job {} has ended", wire::job_id(host_.tree_id, order.job));
  if (exec::JobRunner* runner = runner_of(order.job)) {
    runner->signal(SIGKILL, true);
    runner->discard_output();
  }
  peers_.hang_up(order.job);
  master_ports_.release(order.job);
}

void Daemon::carry_out(const wire::ToClient& order) try {
  if (order.kind == wire::RecordRun::kKind) recorder_.start_unless_running();
  peers_.deliver(order);
} catch (const Error& error) {
  log(LogLevel::warn, "cannot start the recorder: {}", error.what());
  core().on_client_frame({order.client, wire::kRefusalKind});
}

// The root may be running these jobs elsewhere by now, and two attempts must never write at once.
void Daemon::carry_out(const wire::Isolated& order) {
  for (const auto& [number, runner] : std::map(runners_)) {
    const core::Job* job = node_.find_job(number);
    if (job != nullptr && core::can_outlive_a_host(job->spec) && !job->ending && !job->is_suspended)
      runner->signal(order.is_so ? SIGSTOP : SIGCONT, false);
  }
}

void Daemon::carry_out(const wire::Shutdown& order) {
  tree_.close(order.silent);
  departure_.begin();
}

void Daemon::on_job_finished(JobNumber job) {
  loop_.discard(std::move(runners_.extract(job).mapped()));
  update_warden();
  departure_.review();
}

// The warden kills a frozen daemon when its parent gives it up, which depends on its jobs.
void Daemon::update_warden() {
  const bool is_waited_for =
      host_.index == kRootHost || std::ranges::any_of(runners_, [&](const auto& entry) {
        const core::Job* job = node_.find_job(entry.first);
        return job != nullptr && !core::can_outlive_a_host(job->spec);
      });
  warden_.allow_freezes_of(is_waited_for ? net::patience_of(*spec_) : spec_->dead_after);
}

void Daemon::on_reached(const std::string& address) {
  host_.address = address;
  for (const JobNumber job : std::exchange(awaiting_address_, {})) carry_out(wire::Prepare{job});
}

void Daemon::on_parent_lost(const std::string& why, bool has_root_gone) {
  log(LogLevel::info, "lost the parent daemon: {}", why);
  // With time to save, a rank could write its stale state over that of its successor.
  for (const auto& [number, runner] : std::map(runners_)) {
    const core::Job* job = node_.find_job(number);
    if (!has_root_gone && job != nullptr && job->spec.attempt < job->spec.max_restarts)
      runner->signal(SIGKILL, true);
  }
  core().on_cut_off(SIGTERM);
  carry_out_effects();
  for (const auto& [job, runner] : std::map(runners_)) runner->discard_output();
  tree_.drop_children();
  departure_.begin();
}

// systemd empties a user's part of /dev/shm at the end of the last login, whatever still runs.
void Daemon::restore_run_directory() try {
  const std::string socket = socket_path_in(host_.run_directory);
  if (access(socket.c_str(), F_OK) == 0 || errno != ENOENT) return;
  run_directory_.restore();
  peers_.listen(socket);
} catch (const Error& error) {
  log(LogLevel::warn, "{}", error.what());
}

void Daemon::beat() {
  restore_run_directory();
  tree_.beat();
  peers_.send_heartbeats(net::patience_of(*spec_));
  heartbeat_.start(wire::Heartbeat::interval(spec_->dead_after));
}

Departure::Holdup Daemon::holdup() {
  if (!runners_.empty()) return Departure::Holdup::ranks;
  recorder_.dismiss();
  shipper_.dismiss();
  warm_runs_.dismiss();
  if (tree_.has_children() || recorder_.is_running() || shipper_.is_running() ||
      warm_runs_.is_warming_up())
    return Departure::Holdup::children;
  const bool is_flushed =
      !effects_due_.is_pending() && tree_.is_flushed() && peers_.clients_are_flushed();
  return is_flushed ? Departure::Holdup::none : Departure::Holdup::unsent_frames;
}

}  // namespace convene::app
