// Ranks go through the same list of steps. In each they put, perhaps wait for another's key, enter
// a fence if they are members, and then read what its members must have made visible.
#include "scenario.h"

#include "cluster.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::sim {
namespace {

constexpr JobNumber kJob = 1;
constexpr Millis kShortCut = 100;  // three of them still leave a child time to call again
constexpr const char* kChangingKey = "step";

struct Step {
  RankSet members;
  bool collect;
  RankSet entered;
};

struct SimRank {
  HostIndex host = 0;
  bool running = false;
  std::size_t next_step = 0;
  std::size_t outstanding = 0;
  bool blocked = false;
  std::size_t lines_seen = 0;
};

struct Request {
  Rank rank;
  std::function<void(const wire::Reply&)> check;
  bool answered = false;
};

struct Fault {
  Millis time;
  wire::CauseKind kind;  // the cause that it would be
  Rank rank;
  std::string host;
  bool must_fail;
};

class Scenario {
 public:
  explicit Scenario(std::uint64_t seed)
      : shape_{static_cast<std::uint32_t>(1 + seed % 13),
               static_cast<std::uint32_t>(1 + seed / 13 % 4), 0,
               static_cast<Millis>(seed / 52 % 3 * 7)},
        cluster_(shape_, seed,
                 {[this](HostIndex host, const core::Order& order) { on_order(host, order); },
                  [this](const core::Response& response) { on_response(response); }}) {}

  void run() {
    cluster_.run();
    plan_job();
    for (std::uint32_t i = cluster_.one_in(3) ? 0 : 1 + cluster_.below(3); i > 0; --i) {
      cluster_.after(1 + cluster_.below(cluster_.one_in(2) ? 60 : 900), [this] { inject_fault(); });
    }
    for (std::uint32_t i = cluster_.below(4); i > 0; --i)
      cluster_.after(cluster_.below(300), [this] { disturb(); });
    // Daemons that have no ranks, so that the job must succeed whatever becomes of them.
    for (HostIndex host = 1; host < shape_.hosts; ++host) {
      if (spec_.placement.hosts().contains(host) || cluster_.one_in(2)) continue;
      cluster_.after(cluster_.below(cluster_.one_in(2) ? 100 : 700),
                     [this, host] { lose_host(host, cluster_.one_in(4)); });
    }
    cluster_.submit(spec_);
    cluster_.run();
    check_nothing_waits();
    check_cause();
  }

 private:
  void plan_job() {
    for (std::uint32_t blocks = 1 + cluster_.below(12); blocks > 0; --blocks) {
      spec_.placement.append(cluster_.below(shape_.hosts), 1 + cluster_.below(3));
    }
    spec_.programs = {{.argv = {"rank"}, .count = spec_.size()}};
    spec_.torch = false;
    spec_.keep_going = cluster_.one_in(2);
    for (Rank rank = 0; rank < spec_.size(); ++rank) {
      ranks_.push_back({spec_.placement.host_of(rank)});
    }
    for (std::uint32_t count = 1 + cluster_.below(14); count > 0; --count) {
      RankSet members = RankSet::span(0, spec_.size());
      if (!steps_.empty() && cluster_.one_in(4)) {
        members = steps_.back().members;
      } else if (cluster_.one_in(2)) {
        for (Rank i = 1; i < spec_.size(); ++i) members.remove(cluster_.below(spec_.size()));
      }
      steps_.push_back({members, cluster_.one_in(2)});
    }
  }

  core::Node& node_of(Rank rank) { return cluster_.node(ranks_[rank].host); }
  bool is_alive(Rank rank) const {
    return ranks_[rank].running && !cluster_.is_dead(ranks_[rank].host);
  }

  void on_order(HostIndex host, const core::Order& order) {
    if (std::holds_alternative<core::StartRanks>(order)) {
      if (started_.contains(host)) fail("host {} started its ranks twice", host);
      started_.add(host);
      for (const Rank rank : spec_.placement.ranks_on(host)) {
        ranks_[rank].running = true;
        cluster_.node(host).on_rank_started({kJob, rank}, 1);
        cluster_.node(host).join({kJob, rank}, core::Front::native);
        schedule(rank);
      }
      cluster_.node(host).on_all_started(kJob);
    } else if (const auto* signal = std::get_if<wire::SignalRanks>(&order)) {
      for (const Rank rank : spec_.placement.ranks_on(host)) {
        cluster_.after(cluster_.below(30), [this, rank, number = signal->signal] {
          exit({.rank = rank, .signal = number});
        });
      }
    } else if (const auto* event = std::get_if<wire::ToClient>(&order)) {
      if (event->kind == wire::Output::kKind) on_output(wire::decode<wire::Output>(event->payload));
      if (event->kind != wire::RunEnded::kKind) return;
      if (ended_) fail("the run ended twice");
      ended_ = wire::decode<wire::RunEnded>(event->payload).run.job.cause;
    }
  }

  void on_output(const wire::Output& output) {
    if (output.data.view() != std::to_string(ranks_[output.rank].lines_seen++)) {
      fail("output of rank {} was lost or repeated", output.rank);
    }
  }

  void exit(const wire::RankExit& how) {
    if (!is_alive(how.rank)) return;
    ranks_[how.rank].running = false;
    node_of(how.rank).on_rank_exit(kJob, how);
    for (const Rank peer : spec_.placement.ranks_on(ranks_[how.rank].host)) {
      if (ranks_[peer].running) return;
    }
    node_of(how.rank).on_all_done(kJob);
  }

  void schedule(Rank rank) {
    cluster_.after(cluster_.below(cluster_.one_in(10) ? 120 : 5), [this, rank] { proceed(rank); });
  }

  void proceed(Rank rank) {
    SimRank& self = ranks_[rank];
    if (!is_alive(rank)) return;
    const bool finished = self.next_step == steps_.size();
    // Now and then it goes on without waiting, so that fences overlap.
    self.blocked = self.outstanding > 0 && (finished || !cluster_.one_in(3));
    if (self.blocked) return;
    if (finished) {
      node_of(rank).finalize({kJob, rank}, core::Front::native);
      return exit({.rank = rank});
    }
    take_step(rank, self.next_step++);
    schedule(rank);
  }

  void take_step(Rank rank, std::size_t index) {
    const Bytes value(std::to_string(index));
    node_of(rank).tell_root(
        wire::Output{kJob, kJob, ranks_[rank].host, rank, wire::Stream::out, false, value});
    node_of(rank).put({kJob, rank}, {{Scope::global, kChangingKey, value},
                                     {Scope::global, key_of(index), value}});
    if (cluster_.one_in(3)) expect_value(rank, cluster_.below(spec_.size()), key_of(index), index);
    Step& step = steps_[index];
    if (!step.members.contains(rank)) return;
    step.entered.add(rank);
    const auto check = [this, rank, index](const wire::Reply&) {
      const Step& done = steps_[index];
      if (done.entered != done.members) {
        fail("fence {} completed before {} entered", index,
             done.members.minus(done.entered).describe());
      }
      for (const Rank member : done.members) {
        if (is_alive(rank) && cluster_.one_in(2)) {
          expect_value(rank, member, cluster_.one_in(3) ? key_of(index) : kChangingKey, index);
        }
      }
    };
    node_of(rank).fence({kJob, rank}, ticket_for(rank, check),
                        {{{kJob, step.members}}, step.collect});
  }

  static std::string key_of(std::size_t step) { return "key" + std::to_string(step); }

  void expect_value(Rank rank, Rank owner, const std::string& key, std::size_t least) {
    const auto check = [=](const wire::Reply& reply) {
      if (parse_number<std::int64_t>(reply.value.view()).value_or(-1) <
          static_cast<std::int64_t>(least)) {
        fail("rank {} read '{}' for {} of rank {}, after step {}", rank, reply.value.view(), key,
             owner, least);
      }
    };
    node_of(rank).get({kJob, rank}, ticket_for(rank, check), {.rank = owner, .key = key});
  }

  core::Ticket ticket_for(Rank rank, std::function<void(const wire::Reply&)> check) {
    ++ranks_[rank].outstanding;
    requests_.push_back({rank, std::move(check)});
    return {requests_.size() - 1};
  }

  void on_response(const core::Response& response) {
    const Request request = requests_.at(response.ticket.peer);
    if (request.answered) fail("a request of rank {} got a second reply", request.rank);
    requests_[response.ticket.peer].answered = true;
    const Status status = response.reply.status;
    if (status == Status::ok) {
      request.check(response.reply);
    } else if (faults_.empty() || (status != Status::rank_gone && status != Status::job_ending &&
                                   status != Status::not_found)) {
      fail("a request of rank {} failed for no good reason: {}", request.rank,
           response.reply.message);
    }
    SimRank& rank = ranks_[request.rank];
    if (--rank.outstanding == 0 && std::exchange(rank.blocked, false)) schedule(request.rank);
  }

  void inject_fault() {
    const Rank rank = cluster_.below(spec_.size());
    const std::uint32_t choice = cluster_.below(4);
    if (choice == 0 && shape_.hosts > 1)
      return lose_host(1 + cluster_.below(shape_.hosts - 1), cluster_.one_in(4));
    if (!is_alive(rank)) return;
    wire::CauseKind kind = choice == 1   ? wire::CauseKind::abort
                           : choice == 2 ? wire::CauseKind::rank_left
                                         : wire::CauseKind::rank_failed;
    faults_.push_back(
        {cluster_.now(), kind, rank, "host" + std::to_string(ranks_[rank].host), choice != 2});
    if (choice == 1) {
      return node_of(rank).abort({kJob, rank}, ticket_for(rank, [](const auto&) {}), {7});
    }
    exit({.rank = rank, .code = choice == 2 ? 0 : 3});
  }

  // With `cut`, it is not killed but cut off for longer than it is waited for.
  void lose_host(HostIndex host, bool is_cut) {
    bool takes_a_rank = false;
    for (const SimRank& rank : ranks_)
      takes_a_rank = takes_a_rank || (rank.running && rank.host == host);
    if (spec_.placement.hosts().contains(host)) {
      faults_.push_back({cluster_.now(), wire::CauseKind::host_lost, kNoRank,
                         "host" + std::to_string(host), takes_a_rank && !is_cut});
    }
    struck_.add(host);
    is_cut ? cluster_.cut(host, 2 * Cluster::kDeadAfter) : cluster_.kill_daemon(host);
  }

  // Trouble from which the tree must recover with no loss.
  void disturb() {
    if (shape_.hosts == 1) return;
    const HostIndex host = 1 + cluster_.below(shape_.hosts - 1);
    was_disturbed_ = true;
    if (cluster_.one_in(2)) return cluster_.break_link(host);
    cluster_.cut(host, cluster_.below(kShortCut));
  }

  void check_nothing_waits() {
    if (!ended_) fail("the job hangs");
    for (const Request& request : requests_) {
      if (!request.answered && !cluster_.is_dead(ranks_[request.rank].host)) {
        fail("a request of rank {} got no reply", request.rank);
      }
    }
    for (Rank rank = 0; rank < spec_.size(); ++rank) {
      if (is_alive(rank)) fail("rank {} outlives the job", rank);
      if (!struck_.contains(ranks_[rank].host) &&
          ranks_[rank].lines_seen != ranks_[rank].next_step) {
        fail("output of rank {} was lost or repeated", rank);
      }
    }
    for (HostIndex host = 0; host < shape_.hosts; ++host) {
      if (cluster_.is_cut_off(host) && !struck_.contains(host))
        fail("host {} was lost for no fault of its own", host);
      if (!cluster_.is_dead(host) && !cluster_.is_cut_off(host) && !cluster_.node(host).is_idle()) {
        fail("host {} still holds something of the job", host);
      }
    }
  }

  // Faults that are closer together than a trip to the root have no order.
  void check_cause() const {
    const wire::Cause& cause = ended_.value();
    const auto first = std::find_if(faults_.begin(), faults_.end(),
                                    [](const Fault& fault) { return fault.must_fail; });
    if (!cause.is_failure()) {
      if (first != faults_.end())
        fail("the job succeeded despite a fault of kind {}", name_of(first->kind));
      return;
    }
    const bool is_delayed = was_disturbed_ || !struck_.empty();
    const Millis trip = is_delayed ? core::kNever / 2 : shape_.hosts * shape_.most_delay;
    // Hosts that were lost together are named after the first, which may have had no ranks.
    const bool names_a_struck_host = std::ranges::any_of(struck_.ranges(), [&](const auto& range) {
      for (auto [host, end] = range; host < end; ++host) {
        if (cause.host == "host" + std::to_string(host)) return true;
      }
      return false;
    });
    for (const Fault& fault : faults_) {
      const bool in_time = first == faults_.end() || fault.time <= first->time + trip;
      if (in_time && fault.kind == cause.kind && fault.rank == cause.rank &&
          (fault.host == cause.host || (fault.rank == kNoRank && names_a_struck_host))) {
        return;
      }
    }
    fail("the cause is not the first fault: {}", cause.text());
  }

  Cluster::Shape shape_;
  Cluster cluster_;
  wire::JobSpec spec_;
  std::vector<SimRank> ranks_;
  std::vector<Step> steps_;
  std::vector<Request> requests_;
  std::vector<Fault> faults_;
  HostSet started_;
  HostSet struck_;
  bool was_disturbed_ = false;
  std::optional<wire::Cause> ended_;
};

}  // namespace

void run_scenario(std::uint64_t seed) {
  Scenario(seed).run();
}

}  // namespace convene::sim
