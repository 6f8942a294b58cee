#include <fmt/core.h>

#include "client/cli/state/explanation.h"
#include "client/cli/state/usage.h"
#include "client/cli/state/why_report.h"
#include "common/base/text.h"
#include "daemon/exec/last_words.h"
#include "daemon/inspect/address_space.h"
#include "daemon/inspect/libraries.h"
#include "daemon/inspect/processes.h"
#include "unit.h"

using namespace convene;

namespace {

// A job whose ranks have all connected, and sleep.
struct Scene {
  Scene(std::uint32_t hosts, std::uint32_t ranks_each) {
    job.placement.append_block(0, hosts, ranks_each);
    job.size = job.placement.size();
    for (HostIndex host = 0; host < hosts; ++host) {
      tree.hosts.push_back({fmt::format("node{}", host), wire::HostState::up});
      reports.emplace_back(host, wire::RanksReport{});
      for (const Rank rank : job.placement.ranks_on(host)) {
        reports.back().second.ranks.push_back({.rank = rank,
                                               .pid = static_cast<std::int32_t>(100 + rank),
                                               .contact = wire::Contact::joined,
                                               .activity = wire::Activity::sleeping});
      }
    }
  }

  wire::RanksReport& host_of(Rank rank) { return reports[job.placement.host_of(rank)].second; }
  wire::RankReport& operator[](Rank rank) {
    return host_of(rank).ranks[rank - host_of(rank).ranks[0].rank];
  }
  void fence(Rank rank, std::string_view members) {
    host_of(rank).waits.push_back(
        {wire::Awaited::fence, RankSet::only(rank), 5000, {{1, *RankSet::parse(members)}}});
  }
  void get(Rank rank, Rank owner) {
    host_of(rank).waits.push_back(
        {wire::Awaited::key, RankSet::only(rank), 5000, {{1, RankSet::only(owner)}}, 0, "k\x1b"});
  }
  Snapshot snapshot() const { return assemble_snapshot(tree, job, reports); }
  std::vector<std::string> lines() const { return explain(snapshot(), diagnose(snapshot())); }

  wire::TreeState tree{.id = "t"};
  wire::JobSummary job{.number = 1, .id = "t", .name = "app"};
  HostReports reports;
};

// As a host reports ranks that behave alike.
wire::StacksReport seen(const char* ranks, wire::Behaviour how, const char* call,
                        std::uint32_t percent_outside = 0) {
  const RankSet set = *RankSet::parse(ranks);
  return {.hosts = HostSet::span(0, 100),
          .behaviours = {{set, how, percent_outside}},
          .stacks = {{set, {{call}, {"main", "a.c:9", true}}}}};
}

Findings findings_in(const Scene& scene, std::vector<wire::StacksReport> parts,
                     Millis stalled = 0) {
  wire::StacksReport report;
  for (wire::StacksReport& part : parts) report.merge(std::move(part));
  return findings_of(scene.snapshot(), diagnose(scene.snapshot()), report, {}, stalled);
}

std::string verdict_of(std::vector<wire::StacksReport> parts, Millis stalled = 0) {
  const Findings findings = findings_in(Scene(2, 2), std::move(parts), stalled);
  return findings.kind + ' ' + findings.ranks.to_string();
}

}  // namespace

TEST(the_root_cause_comes_before_the_waits_behind_it) {
  Scene scene(2, 2);
  scene.fence(0, "0-2");
  scene.fence(2, "0-2");
  scene.get(1, 3);
  scene[3].activity = wire::Activity::stopped;
  ASSERT_TEXT(join(scene.lines(), "\n"),
              "rank 1 has waited 5.0s for the key 'k\\x1b' of rank 3\n"
              "  rank 3 on node1 (pid 103) is stopped\n"
              "ranks 0,2 have waited 5.0s for rank 1 in a fence of ranks 0-2\n"
              "  rank 1 on node0 (pid 101) is waiting too");
}

TEST(two_paths_to_one_rank_are_no_cycle) {
  Scene scene(1, 4);
  scene.fence(0, "0-2");
  scene.get(1, 2);
  scene.get(2, 3);
  ck_assert(diagnose(scene.snapshot()).cycles.empty());
  scene.get(3, 1);
  ASSERT_TEXT(scene.lines().back(),
              "deadlock: rank 1 waits for rank 2, which waits for rank 3, which waits for rank 1");
}

TEST(a_hidden_fence_is_presumed_only_beside_an_absent_rank) {
  Scene scene(3, 2);
  for (Rank rank = 0; rank < 5; ++rank) scene[rank].may_hide_waits = true;
  scene[5].contact = wire::Contact::none;
  ASSERT_TEXT(diagnose(scene.snapshot()).waiting.to_string(), "0-4");
  scene.fence(0, "0-5");
  scene.fence(1, "0-5");
  ASSERT_TEXT(diagnose(scene.snapshot()).waiting.to_string(), "0-1,4");
  ASSERT_TEXT(diagnose(scene.snapshot()).missing.to_string(), "2-3,5");
}

TEST(ranks_that_use_no_protocol_are_not_late_to_connect) {
  Scene scene(1, 2);
  scene[0].contact = scene[1].contact = wire::Contact::none;
  ASSERT_TEXT(describe_all_ranks(scene.snapshot()).back(), "  ranks 0-1 on node0 are sleeping");
}

TEST(ranks_that_were_not_sampled_are_not_called_running) {
  Scene scene(1, 2);
  scene[0].activity = scene[1].activity = wire::Activity::running;
  ASSERT_TEXT(describe_all_ranks(scene.snapshot()).back(), "  ranks 0-1 on node0 are alive");
  scene.host_of(0).sampled_at = 1;
  ASSERT_TEXT(describe_all_ranks(scene.snapshot()).back(), "  ranks 0-1 on node0 are running");
}

TEST(ten_thousand_ranks_fit_a_screen) {
  Scene scene(100, 100);
  ASSERT_TEXT(describe_all_ranks(scene.snapshot()).back(),
              "  ranks 0-9999 on node0, node1, node2 and 97 more are sleeping");
  for (Rank rank = 0; rank < 10000; ++rank) scene.get(rank, (rank + 1) % 10000);
  const std::vector<std::string> lines = scene.lines();
  ck_assert_uint_lt(lines.size(), 24);
  ASSERT_TEXT(lines.back(),
              "deadlock: rank 0 waits for rank 1, and so on through 9998 more, back to rank 0");
  Usage usage;
  usage.update({scene.snapshot()});
  const std::string top = usage.render({80, 24});
  ck_assert(split(top, '\n').size() <= 24 && top.find("100-199") != std::string::npos);
}

TEST(the_verdict_blames_the_odd_ones_out) {
  using enum wire::Behaviour;
  ASSERT_TEXT(verdict_of({seen("0,2-3", held, "MPI_Recv"), seen("1", held, "MPI_Finalize")}),
              "stuck 1");
  ASSERT_TEXT(verdict_of({seen("0-1", held, "MPI_Barrier"), seen("2-3", held, "MPI_Recv")}),
              "stuck 2-3");
  ASSERT_TEXT(verdict_of({seen("0-2", held, "MPI_Barrier"), seen("3", hung, "pause", 100)}),
              "stuck 3");
  ASSERT_TEXT(verdict_of({seen("0-2", held, "MPI_Barrier"), seen("3", working, "f", 100)}),
              "straggler 3");
  ASSERT_TEXT(verdict_of({seen("0", held, "MPI_Recv"), seen("1-3", working, "f", 100)}),
              "progressing ");
}

TEST(what_may_yet_end_is_stuck_only_after_a_stall) {
  using enum wire::Behaviour;
  const std::vector napping{seen("0-2", held, "MPI_Barrier"), seen("3", asleep, "usleep", 100)};
  ASSERT_TEXT(verdict_of(napping), "straggler 3");
  ASSERT_TEXT(verdict_of(napping, 60000), "stuck 3");
  for (const auto& part :
       {seen("0-3", polling, "cuStreamSynchronize"), seen("0-3", held, "MPI_Init")}) {
    ASSERT_TEXT(verdict_of({part}), "unknown 0-3");
    ASSERT_TEXT(verdict_of({part}, 60000), "stuck 0-3");
  }
}

TEST(the_stacks_of_ten_thousand_ranks_fit_a_screen) {
  std::vector<wire::StacksReport> parts;
  for (Rank rank = 0; rank < 10000; rank += 100) {
    const std::string call = rank == 4200 ? "MPI_Recv" : fmt::format("MPI_Bcast{}", rank / 1000);
    parts.push_back(
        seen(fmt::format("{}-{}", rank, rank + 99).c_str(), wire::Behaviour::held, call.c_str()));
  }
  const Findings findings = findings_in(Scene(100, 100), parts);
  const std::string text = findings.text();
  ck_assert_uint_lt(split(text, '\n').size(), 24);
  ASSERT_TEXT(std::string(split(text, '\n')[1]),
              "look at ranks 4200-4299 on node42, in MPI_Recv at main (a.c:9)");
  ASSERT_TEXT(Findings::from_record(Json::parse(findings.to_record().dump())).text(), text);
}

TEST(names_are_made_readable) {
  ASSERT_TEXT(inspect::readable_name("_ZNK4Grid4stepEPFviE"), "Grid::step");
  ASSERT_TEXT(inspect::readable_name("__halo_MOD_exchange"), "halo::exchange");
  ASSERT_TEXT(inspect::readable_name("poll@@GLIBC_2.2.5"), "poll");
  for (const char* name :
       {"PMPI_Comm_split", "mpi_comm_split_", "mpi_comm_split_f08_", "MPI_COMM_SPLIT"})
    ASSERT_TEXT(inspect::standard_name(name), "MPI_Comm_split");
}

TEST(last_words_are_the_exception_or_else_the_last_lines) {
  const exec::LastWords words = exec::read_last_words(
      "[rank1]: Traceback (most recent call last):\n"
      "[rank1]:   File \"train.py\", line 8, in step\n[rank1]:     loss()\n"
      "[rank1]:   File \"/lib/site-packages/torch/x.py\", line 1, in f\n"
      "[rank1]: RuntimeError: Connection closed by peer\na later warning\n");
  ASSERT_TEXT(words.quote,
              "| File \"train.py\", line 8, in step\n| RuntimeError: Connection closed by peer");
  ck_assert(words.is_bystander);
  ASSERT_TEXT(exec::read_last_words("1\n2\n\n10%\r20%\n\x1b[2J").quote, "| 2\n| 20%\n| \\x1b[2J");
}

TEST(a_program_name_cannot_confuse_the_stat_reader) {
  const auto process =
      inspect::parse_stat("12 (a) R 1 (b) T 7 1 1 0 0 0 0 0 0 0 100 100 0 0 20 0 1 0 5 9 0 1");
  ck_assert(process && process->pid == 12 && process->state == 'T' && process->parent == 7);
  ck_assert_int_eq(process->cpu_time, 2000);
  ck_assert(!inspect::parse_stat("") && !inspect::parse_stat("12 (a) R 1"));
}

TEST(a_table_is_cut_to_the_screen_by_characters) {
  Table table({"NAME", ">N", "STATE"});
  table.add({"\xc3\xa9\xc3\xa9\xc3\xa9 and a long name", "100", "failed"});
  ASSERT_TEXT(table.render({.columns = 22}),
              "NAME         N  STATE\n\xc3\xa9\xc3\xa9\xc3\xa9 an...  100  failed\n");
  ASSERT_TEXT(format_duration(3723000) + format_duration(61000) + format_duration(450),
              "1h02m1m01s0.4s");
  ASSERT_TEXT(format_bytes(999) + format_bytes(999999), "999 B1.0 MB");
}
