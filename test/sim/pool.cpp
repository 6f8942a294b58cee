// A pool with many runs at once: single jobs and arrays, with restarts, timeouts, GPUs and spawns,
// some of them detached. Clients come and go on any host, kill runs and watch them, and daemons
// die and come back. In a pool, hosts are drained; elsewhere, jobs restart on spares or shrink.
// How long each job runs and whether it fails is settled beforehand, so the right outcome is
// known.
#include <csignal>

#include "cluster.h"
#include "common/base/error.h"
#include "scenario.h"

namespace convene::sim {
namespace {

constexpr std::uint32_t kGpusPerHost = 2;
constexpr Millis kTimeout = 3000;
constexpr Millis kHang = 1000000;
constexpr std::uint32_t kPrintedBytes = 10;

using wire::CauseKind;
using wire::ClientId;

struct PlannedJob {
  std::uint32_t failures = 0;  // its first so many attempts fail
  bool hangs = false;
  std::uint32_t attempts = 0;
  bool has_succeeded = false;
};

struct PlannedRun {
  wire::Submit order;
  ClientId client = 0;
  std::map<std::uint32_t, PlannedJob> jobs;  // by index
  JobNumber number = 0;
  bool is_refused = false;
  bool is_disturbed = false;  // by a kill, or the loss of its launcher
  bool is_stopped = false;
  bool is_stored = false;
  std::uint64_t printed = 0;
  Placement placement;  // of its latest attempt
  std::optional<wire::Cause> outcome;
};

struct Watcher {
  PlannedRun* run;
  bool is_waiting = false;
  std::uint64_t shown = 0;
};

// A job's ranks on one host.
struct Part {
  std::uint32_t life;
  std::uint32_t slots;
  std::uint32_t gpus;
};

class PoolScenario {
 public:
  explicit PoolScenario(std::uint64_t seed)
      : shape_{static_cast<std::uint32_t>(1 + seed % 5),
               static_cast<std::uint32_t>(1 + seed / 5 % 3), 0,
               static_cast<Millis>(seed / 15 % 3 * 4),
               static_cast<std::uint32_t>(1 + seed / 45 % 4)},
        cluster_(shape_, seed,
                 {[this](HostIndex host, const core::Order& order) { on_order(host, order); },
                  [](const core::Response&) {}}) {}

  void run() {
    cluster_.run();
    is_pool_ = cluster_.one_in(2);
    cluster_.node(kRootHost).context().tree->pool = is_pool_ ? "pool" : "";
    if (is_pool_ && cluster_.one_in(3)) cluster_.after(cluster_.below(500), [this] { drain(); });
    runs_.resize(1 + cluster_.below(8));
    for (PlannedRun& run : runs_) plan(run);
    if (cluster_.one_in(3)) lose_a_host(cluster_.below(600));
    cluster_.run();
    for (const PlannedRun& run : runs_) check_outcome(run);
    check_nothing_is_left();
  }

 private:
  void lose_a_host(Millis delay) {
    if (shape_.hosts == 1) return;
    cluster_.after(delay, [this] {
      has_lost_hosts_ = true;
      const HostIndex host = 1 + cluster_.below(shape_.hosts - 1);
      if (is_reachable(host)) cluster_.kill_daemon(host);
    });
  }

  void plan(PlannedRun& run) {
    wire::JobSpec& spec = run.order.spec;
    spec.programs = {{.argv = {"job"}, .count = 1 + cluster_.below(3)}};
    spec.name = std::to_string(&run - runs_.data());
    spec.torch = false;
    spec.grace = 500;
    spec.stall_notice = (&run - runs_.data()) % 2 * 20;
    spec.max_restarts = cluster_.below(3);
    if (cluster_.one_in(3)) spec.binding.gpus_per_rank = 1;
    if (cluster_.one_in(4)) spec.wanted.excluded.add(cluster_.below(shape_.hosts));
    if (cluster_.one_in(2)) run.order.array = IndexSet::span(3, 4 + cluster_.below(6));
    if (run.order.array.empty() && !is_pool_ && cluster_.one_in(2)) place_as_on_own_daemons(spec);
    run.order.detached = cluster_.one_in(2);
    // In the queue, the time of a job that someone waits for would run out too.
    if (cluster_.one_in(3) && (run.order.detached || !run.order.array.empty()))
      run.order.timeout = kTimeout;
    for (const std::uint32_t index : run.order.array) run.jobs[index];
    if (run.jobs.empty()) run.jobs[wire::kNoIndex];
    for (auto& [index, job] : run.jobs)
      job = {cluster_.one_in(4) ? 1 + cluster_.below(3) : 0,
             run.order.timeout > 0 && cluster_.one_in(4)};

    const Millis start = cluster_.below(cluster_.one_in(3) ? 2000 : 400);
    if (spec.min_hosts > 0 && cluster_.one_in(2)) lose_a_host(start + cluster_.below(30));
    run.client = new_client();
    cluster_.after(start, [this, &run] { send(run.client, run.order); });
    if (cluster_.one_in(4))
      cluster_.after(start + 50 + cluster_.below(500), [this, &run] { leave(run); });
    if (cluster_.one_in(5))
      cluster_.after(start + cluster_.below(500), [this, &run] { kill(run); });
    for (std::uint32_t i = cluster_.below(3); i > 0; --i)
      cluster_.after(start + cluster_.below(700), [this, &run] { watch(run); });
  }

  void place_as_on_own_daemons(wire::JobSpec& spec) {
    const std::uint32_t hosts =
        cluster_.one_in(2) ? shape_.hosts : 1 + cluster_.below(shape_.hosts);
    spec.binding = {};
    spec.wanted = {};
    spec.placement.append_block(cluster_.below(shape_.hosts - hosts + 1), hosts,
                                spec.programs[0].count);
    spec.programs[0].count = spec.size();
    spec.min_hosts = cluster_.below(hosts + 1);
  }

  // The clients.

  void drain() {
    drained_ = shape_.hosts - 1;
    drained_at_ = cluster_.now();
    send(wire::client_id(kRootHost, ++last_serial_), wire::Drain{HostSet::only(*drained_)});
  }

  ClientId new_client() { return wire::client_id(cluster_.below(shape_.hosts), ++last_serial_); }

  bool is_reachable(HostIndex host) const {
    return !cluster_.is_dead(host) && !cluster_.is_cut_off(host);
  }
  bool has_survived(ClientId client) const {
    const HostIndex host = wire::host_of_client(client);
    return is_reachable(host) && cluster_.life_of(host) == 1;
  }

  template <class Request>
  void send(ClientId client, const Request& request) {
    if (gone_.contains(client) || !is_reachable(wire::host_of_client(client))) return;
    cluster_.node(wire::host_of_client(client))
        .on_client_frame({client, Request::kKind, 0, Bytes(wire::encode(request))});
  }

  void leave(PlannedRun& run) {
    if (!is_reachable(wire::host_of_client(run.client))) return;
    gone_.insert(run.client);
    run.is_disturbed |= !run.order.detached;
    cluster_.node(wire::host_of_client(run.client))
        .on_client_frame({run.client, wire::kRefusalKind});
  }

  void kill(PlannedRun& run) {
    if (run.number == 0) return;
    run.is_disturbed = true;
    send(new_client(), wire::End{run.number, {CauseKind::killed, 143, "killed"}});
  }

  void watch(PlannedRun& run) {
    if (run.number == 0) return;
    const ClientId client = new_client();
    watchers_[client] = {&run};
    send(client, wire::Watch{run.number, true});
  }

  PlannedRun* run_numbered(JobNumber number) {
    const auto found = std::ranges::find(runs_, number, &PlannedRun::number);
    return found != runs_.end() ? &*found : nullptr;
  }

  void on_event(const wire::ToClient& event) {
    const wire::Frame frame{{event.kind}, event.payload};
    if (frame.is<wire::Submit>()) {
      PlannedRun& run = *std::ranges::find(runs_, event.client, &PlannedRun::client);
      run.number = frame.as<wire::Submitted>().run;
      run.is_refused = run.number == 0;
      if (run.is_refused && is_pool_ && !drained_ && fits_whole_pool(run.order.spec))
        fail("a job that the whole pool can run is refused");
    } else if (watchers_.contains(event.client)) {
      on_watched(watchers_.at(event.client), frame);
    } else if (!gone_.contains(event.client)) {
      on_read(event.client, frame);
    }
  }

  // As a launcher or a recorder.
  void on_read(ClientId reader, const wire::Frame& frame) {
    if (frame.is<wire::Output>()) {
      const auto output = frame.as<wire::Output>();
      send(reader, wire::OutputTaken{output.job, output.host, output.data.size(), output.run});
    } else if (frame.is<wire::RunStopped>()) {
      if (PlannedRun* run = run_numbered(frame.as<wire::RunStopped>().run)) run->is_stopped = true;
    } else if (frame.is<wire::JobPlaced>()) {
      const wire::JobSummary job = frame.as<wire::JobPlaced>().job;
      PlannedRun* run = run_numbered(job.run);
      if (run != nullptr && job.number == job.main) check_placement(*run, job);
      if (run != nullptr && run->is_stopped)
        fail("job {} started after its run was stopped", job.id);
    } else if (frame.is<wire::RunEnded>()) {
      on_ended(reader, frame.as<wire::RunEnded>());
    }
  }

  void on_ended(ClientId reader, const wire::RunEnded& ended) {
    const wire::JobSummary& job = ended.run.job;
    PlannedRun* run = run_numbered(job.number);
    if (run != nullptr) {
      if (run->outcome) fail("run {} ended twice", job.id);
      run->outcome = job.cause;
      for (const auto& [index, planned] : run->jobs) {
        const bool is_called_a_success =
            index == wire::kNoIndex ? !job.cause.is_failure() : !ended.unfinished.contains(index);
        if (is_called_a_success && !planned.has_succeeded)
          fail("a job of run {} passes for a success", job.id);
      }
    }
    cluster_.after(cluster_.below(40), [this, reader, run, job] {
      if (run != nullptr) run->is_stored = true;
      send(reader, wire::Stored{job.number, job.cause});
    });
  }

  void on_watched(Watcher& watcher, const wire::Frame& frame) {
    const PlannedRun& run = *watcher.run;
    if (frame.is<wire::Watch>()) {
      const std::vector<wire::RunSummary> runs = frame.as<wire::TreeState>().runs;
      watcher.is_waiting = !runs.empty() && !runs.front().has_ended();
      if (runs.empty() && !run.is_stored)
        fail("run {} was forgotten before it was stored", run.number);
    } else if (frame.is<wire::Output>()) {
      watcher.shown += frame.as<wire::Output>().data.size();
    } else if (frame.is<wire::RunEnded>()) {
      watcher.is_waiting = false;
      if (has_lost_hosts_) return;
      if (run.order.detached && !run.is_stored)
        fail("a watcher heard of run {} before its log was complete", run.number);
      if (!run.order.detached && watcher.shown != run.printed)
        fail("a follower of run {} missed output", run.number);
    }
  }

  // The hosts.

  void on_order(HostIndex host, const core::Order& order) {
    if (const auto* event = std::get_if<wire::ToClient>(&order)) {
      on_event(*event);
    } else if (const auto* start = std::get_if<core::StartRanks>(&order)) {
      // After a repair, a job's launch and its end may arrive together.
      if (const core::Job* job = cluster_.node(host).find_job(start->job)) start_ranks(host, *job);
    } else if (const auto* signal = std::get_if<wire::SignalRanks>(&order)) {
      cluster_.after(cluster_.below(30), [this, host, job = signal->job] {
        end_ranks(host, job, {.signal = SIGTERM});
      });
    } else if (std::holds_alternative<wire::Leave>(order)) {
      const auto runs_here = [&](const auto& part) {
        return part.first.first == host && is_running(host, part.first.second);
      };
      if (std::ranges::any_of(parts_, runs_here)) fail("host {} leaves while it has ranks", host);
      cluster_.after(0, [this, host] {
        if (is_reachable(host)) cluster_.kill_daemon(host);
      });
    } else if (const auto* query = std::get_if<wire::Query>(&order)) {
      if (query->topic == wire::StacksReport::kTopic) return report_stacks(host, *query);
      const Bytes gpus(wire::encode(wire::BindResult{.slots = kGpusPerHost}));
      cluster_.node(host).tell_root(wire::Answer{query->client, query->ticket, host, "", gpus});
    }
  }

  // The ranks always seem stuck, so that notices cross the ends of jobs and the loss of hosts.
  void report_stacks(HostIndex host, const wire::Query& query) {
    cluster_.after(cluster_.below(100), [=, this, life = cluster_.life_of(host)] {
      if (cluster_.is_dead(host) || life != cluster_.life_of(host)) return;
      cluster_.node(host).on_stacks(
          {query.client,
           query.ticket,
           {HostSet::only(host), {{RankSet::only(0), wire::Behaviour::held}}}});
    });
  }

  void start_ranks(HostIndex host, const core::Job& job) {
    const wire::JobSpec spec = job.spec;
    const bool is_counted = spec.queues && spec.parent == 0;
    parts_[{host, spec.number}] = {cluster_.life_of(host), is_counted ? job.local.size() : 0,
                                   job.local.size() * spec.binding.gpus_per_rank};
    check_usage(host);
    if (spec.wanted.excluded.contains(host))
      fail("job {} runs on a host that it excludes", spec.number);
    core::Node& node = cluster_.node(host);
    for (const Rank rank : job.local) node.on_rank_started({spec.number, rank}, 1);
    node.on_all_started(spec.number);
    const bool leads = spec.parent == 0 && job.local.contains(0);
    cluster_.after(1 + cluster_.below(60), [=, this] {
      if (!leads) return end_ranks(host, spec.number, {});
      lead(host, spec, runs_.at(std::stoul(spec.name)));
    });
  }

  // What the host of rank 0 does.
  void lead(HostIndex host, const wire::JobSpec& spec, PlannedRun& run) {
    if (!is_running(host, spec.number)) return;
    PlannedJob& job = run.jobs.at(spec.index);
    if (spec.attempt > spec.max_restarts) fail("job {} is restarted too often", spec.number);
    if (!has_lost_hosts_ && (spec.attempt != job.attempts++ || job.has_succeeded))
      fail("job {} runs again for no reason", spec.number);
    core::Node& node = cluster_.node(host);
    run.printed += kPrintedBytes;
    node.tell_root(wire::Output{spec.number, spec.run, host, 0, wire::Stream::out, false,
                                Bytes(std::string(kPrintedBytes, 'x'))});
    if (cluster_.one_in(6))
      node.ask_root({spec.number, 0}, {}, wire::Spawn{{{.argv = {"child"}, .count = 2}}});
    const bool fails = spec.attempt < job.failures;
    cluster_.after(job.hangs && !fails ? kHang : 1 + cluster_.below(100), [=, this, &job] {
      job.has_succeeded |= !fails && is_running(host, spec.number);
      end_ranks(host, spec.number, {.code = fails ? 3 : 0});
    });
  }

  bool is_running(HostIndex host, JobNumber job) const {
    const auto part = parts_.find({host, job});
    return part != parts_.end() && !cluster_.is_dead(host) &&
           part->second.life == cluster_.life_of(host);
  }

  void end_ranks(HostIndex host, JobNumber number, wire::RankExit exit) {
    if (!is_running(host, number)) return;
    parts_.erase({host, number});
    core::Node& node = cluster_.node(host);
    const core::Job* job = node.find_job(number);
    if (job == nullptr) return;
    for (const Rank rank : job->local) {
      exit.rank = rank;
      node.on_rank_exit(number, exit);
    }
    node.on_all_done(number);
  }

  // The checks.

  void check_usage(HostIndex host) const {
    Part sum{};
    for (const auto& [place, part] : parts_) {
      if (place.first != host || !is_running(host, place.second)) continue;
      sum.slots += part.slots;
      sum.gpus += part.gpus;
    }
    if (sum.slots > shape_.slots)
      fail("host {} has {} ranks in {} slots", host, sum.slots, shape_.slots);
    if (sum.gpus > kGpusPerHost) fail("two jobs share a GPU on host {}", host);
  }

  bool fits_whole_pool(const wire::JobSpec& spec) const {
    const std::uint32_t each =
        spec.binding.uses_gpus() ? std::min(shape_.slots, kGpusPerHost) : shape_.slots;
    return spec.programs[0].count <= (shape_.hosts - spec.wanted.excluded.size()) * each;
  }

  void check_placement(PlannedRun& run, const wire::JobSummary& job) {
    const wire::JobSpec& spec = run.order.spec;
    const HostSet hosts = job.placement.hosts();
    const Millis placed_at = job.started_at - cluster_.node(kRootHost).context().epoch;
    if (drained_ && hosts.contains(*drained_) && placed_at > drained_at_)
      fail("job {} goes to a drained host", job.id);
    const Placement before = std::exchange(run.placement, job.placement);
    if (spec.placement.empty() || before.empty()) return;
    if (hosts.size() < (spec.min_hosts > 0 ? spec.min_hosts : spec.placement.hosts().size()))
      fail("job {} has shrunk too far", job.id);
    for (Rank rank = 0; rank < std::min(before.size(), job.size); ++rank) {
      // A host that was lost and is back may have any place.
      const HostIndex host = before.host_of(rank);
      if (hosts.contains(host) && cluster_.life_of(host) == 1 &&
          job.placement.host_of(rank) != host)
        fail("rank {} of job {} has moved for no reason", rank, job.id);
    }
  }

  void check_outcome(const PlannedRun& run) const {
    const bool has_reader = run.order.detached
                                ? run.number != 0
                                : !gone_.contains(run.client) && has_survived(run.client);
    if (run.is_refused || !has_reader || (has_lost_hosts_ && run.order.detached)) return;
    if (!run.outcome) fail("run {} never ends", run.number);
    if (!run.is_disturbed && !drained_ &&
        (run.outcome->text().find("can never fit") != std::string::npos ||
         run.outcome->text().find("come back") != std::string::npos))
      fail("run {} has given up on a host that comes back", run.number);
    if (run.is_disturbed || has_lost_hosts_ || drained_) return;
    std::set<CauseKind> right;
    for (const auto& [index, job] : run.jobs) {
      const bool is_hopeless = job.failures > run.order.spec.max_restarts;
      if (is_hopeless || job.hangs)
        right.insert(is_hopeless ? CauseKind::rank_failed : CauseKind::timeout);
      // Another job may take its slots while its spawned job ends, and its time then runs out in
      // the queue.
      const bool may_expire =
          run.order.timeout > 0 && job.failures > 0 && run.order.spec.max_restarts > 0;
      if (may_expire && !job.has_succeeded) right.insert(CauseKind::timeout);
      if (job.attempts != std::min(job.failures, run.order.spec.max_restarts) + 1 && !may_expire)
        fail("a job of run {} ran {} times", run.number, job.attempts);
    }
    if (right.empty()) right.insert(CauseKind::none);
    if (!right.contains(run.outcome->kind))
      fail("run {} has the wrong outcome: '{}'", run.number, run.outcome->text());
  }

  void check_nothing_is_left() {
    for (const auto& [client, watcher] : watchers_) {
      if (watcher.is_waiting && has_survived(client))
        fail("a watcher of run {} waits for ever", watcher.run->number);
    }
    for (HostIndex host = 0; host < shape_.hosts; ++host) {
      if (is_pool_ && host != drained_ && !is_reachable(host))
        fail("host {} has not come back", host);
      if (host == drained_ && host != kRootHost && !has_lost_hosts_ && is_reachable(host))
        fail("host {} has not left", host);
      if (is_reachable(host) && !cluster_.node(host).is_idle())
        fail("host {} still holds something of a run", host);
    }
  }

  Cluster::Shape shape_;
  Cluster cluster_;
  std::vector<PlannedRun> runs_;
  std::map<ClientId, Watcher> watchers_;
  std::set<ClientId> gone_;
  std::map<std::pair<HostIndex, JobNumber>, Part> parts_;
  std::uint32_t last_serial_ = 0;
  bool has_lost_hosts_ = false;
  bool is_pool_ = false;
  std::optional<HostIndex> drained_;
  Millis drained_at_ = 0;
};

}  // namespace

void run_pool_scenario(std::uint64_t seed) {
  PoolScenario(seed).run();
}

}  // namespace convene::sim
