// The parts of the root, each alone. test/sim has the rules that need a tree.
#include "daemon/core/root/queue.h"
#include "daemon/core/root/resources.h"
#include "daemon/core/root/roster.h"
#include "daemon/core/root/run.h"
#include "daemon/core/root/shared_variables.h"
#include "unit.h"

using namespace convene;

namespace {

struct Pool {
  explicit Pool(std::vector<wire::Host> hosts) : tree{std::move(hosts)} {
    for (HostIndex host = 0; host < members.size(); ++host) members.mark_up(host, 8);
  }
  wire::TreeSpec tree;
  core::Members members{tree};
  core::Resources resources{tree, members};
};

std::string hosts_of(const core::Allotment& allotment) {
  std::string hosts;
  for (Rank rank = 0; rank < allotment.placement.size(); ++rank)
    hosts += std::to_string(allotment.placement.host_of(rank));
  return hosts;
}

}  // namespace

TEST(a_spawn_goes_to_the_host_whose_name_fits_best) {
  const Pool pool({{.name = "n.east"}, {.name = "n.west"}, {.name = "m"}});
  const auto host_for = [&](const char* name) {
    return pool.resources.place_spawn({.programs = {{.count = 1, .hosts = {name}}}}, 2)
        .placement.host_of(0);
  };
  ck_assert_uint_eq(host_for("n.west"), 1);
  ck_assert_uint_eq(host_for("M.example.org"), 2);
  ck_assert_uint_eq(host_for("localhost"), 2);
  ASSERT_FAILS(host_for("other"), "'other' is not one of the job's hosts");
}

TEST(a_job_waits_for_gpus_as_for_slots) {
  Pool pool({{.name = "a", .slots = 4}, {.name = "b", .slots = 4}});
  const core::Hardware::Counts gpus{2, 1};
  const wire::JobSpec spec{.programs = {{.count = 2}}, .binding = {.gpus_per_rank = 1}};
  const core::Allotment first = pool.resources.place_now(spec, {&gpus}).value();
  ck_assert(hosts_of(first) == "00");
  ck_assert(pool.resources.cpu_shares(first) == std::vector<std::uint32_t>{2});
  pool.resources.take(first);
  ck_assert(!pool.resources.place_now(spec, {&gpus}));
  ck_assert(hosts_of(pool.resources.place_now({.programs = {{.count = 3}}}, {}).value()) == "001");
  pool.resources.give_back(first);
  ck_assert(pool.resources.place_now(spec, {&gpus}));
  ASSERT_FAILS(
      pool.resources.place_if_idle({.programs = {{.count = 4}}, .binding = spec.binding}, {&gpus}),
      "can never fit");
}

TEST(a_lost_host_is_tried_ever_less_often_unless_a_restart_waits) {
  Pool pool({{.name = "a"}, {.name = "b"}});
  const HostSet b = HostSet::only(1);
  std::vector<Millis> pauses;
  for (int i = 0; i < 6; ++i) {
    pool.members.mark_lost(b, wire::own_failure(std::to_string(i)));
    pool.members.retry_later(b, 0);
    pauses.push_back(pool.members.next_retry());
    pool.members.revive(pool.members.take_due_retries(pauses.back()));
  }
  ck_assert(pauses == (std::vector<Millis>{2000, 4000, 8000, 16000, 32000, 32000}));
  ck_assert(pool.members.is_absent(1) && pool.members.loss_of(b).detail == "0");
  pool.members.mark_lost(b, {});
  pool.members.retry_soon(b, 0);
  ck_assert_int_eq(pool.members.next_retry(), 1000);
}

TEST(a_job_shrinks_without_moving_more_ranks_than_it_must) {
  Pool pool({{"a", "", 2}, {"b", "", 2}, {"c", "", 2}, {"d", "", 2}, {"spare", "", 2}});
  wire::JobSpec spec{.programs = {{.count = 3}, {.count = 5}}, .min_hosts = 1};
  spec.placement.append_block(0, 4, 2);
  core::Roster roster(pool.members, spec, true);
  const auto lose = [&](HostIndex host) {
    pool.members.mark_lost(HostSet::only(host), {});
    roster.on_failure(HostSet::only(host), "");
    const auto lineup = roster.take_lineup();
    return lineup ? hosts_of({lineup->placement}) : "";
  };
  ck_assert(lose(1) == "00442233");
  ck_assert(lose(4) == "003322");
  ck_assert(lose(0) == "2233");
  ck_assert(lose(3).empty());  // the second program would have no rank
  pool.members.revive(HostSet::only(1));
  pool.members.mark_up(1, 8);
  ck_assert(hosts_of({roster.take_lineup()->placement}) == "2211");
}

TEST(a_long_array_lets_later_runs_have_a_turn) {
  core::Queue queue;
  queue.push_back(1);
  queue.push_back(2);
  int starts = 0;
  for (; queue.front() == 1U; ++starts) queue.count_start(1);
  ck_assert_int_eq(starts, 64);
  queue.push_front(3);
  ck_assert(queue.front() == 3U);
}

TEST(a_restart_that_succeeds_makes_good_a_failure_and_a_stop_spoils_an_array) {
  core::Run run({}, IndexSet::span(1, 4), 1);
  const auto attempt = [&](JobNumber number, int status) {
    run.begin(number, 1, 1);
    const wire::JobSummary job{
        .number = number,
        .cause = {status != 0 ? wire::CauseKind::rank_failed : wire::CauseKind::none, status}};
    run.conclude(job, run.sequel_of(job, false, 0), {});
  };
  attempt(2, 7);
  attempt(3, 0);
  ck_assert(!run.outcome(0).run.job.cause.is_failure());
  run.stop({wire::CauseKind::killed, 143});
  ck_assert(run.is_done());
  ck_assert_int_eq(run.outcome(0).run.job.cause.status, 143);
  ck_assert(run.outcome(0).unfinished == IndexSet::span(2, 4));
}

TEST(a_variable_that_many_runs_have_is_kept_once) {
  core::SharedVariables variables;
  const auto one = variables.share({"PATH=/bin", "SEED=1"});
  const auto other = variables.share({"PATH=/bin", "SEED=2"});
  ck_assert_uint_eq(variables.bytes(), 9 + 6 + 6);
  variables.release(one);
  ck_assert(
      (core::SharedVariables::copy_of(other) == std::vector<std::string>{"PATH=/bin", "SEED=2"}));
  variables.release(other);
  ck_assert_uint_eq(variables.bytes(), 0);
}
