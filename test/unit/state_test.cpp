#include <fmt/core.h>

#include "client/cli/state/explanation.h"
#include "client/cli/state/stacks.h"
#include "client/cli/state/usage.h"
#include "common/base/text.h"
#include "daemon/inspect/backtrace.h"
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

std::string text_of(const std::vector<wire::StackFrame>& frames) {
  std::string text;
  for (const auto& [function, place] : frames) text += fmt::format("{}|{};", function, place);
  return text;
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
  ASSERT_TEXT(scene.lines().back(), "  ranks 0-1 on node0 are sleeping");
}

TEST(ranks_that_were_not_sampled_are_not_called_running) {
  Scene scene(1, 2);
  scene[0].activity = scene[1].activity = wire::Activity::running;
  ASSERT_TEXT(scene.lines().back(), "  ranks 0-1 on node0 are alive");
  scene.host_of(0).sampled_at = 1;
  ASSERT_TEXT(scene.lines().back(), "  ranks 0-1 on node0 are running");
}

TEST(ten_thousand_ranks_fit_a_screen) {
  Scene scene(100, 100);
  ASSERT_TEXT(scene.lines().back(),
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

TEST(stacks_fold_at_the_call_into_mpi) {
  const auto stack = [](Rank rank, const char* inner, const char* call, const char* place) {
    return wire::StackReport{
        RankSet::only(rank),
        {{inner}, {"PMIx_Fence"}, {call, "libmpi.so"}, {"main", place}, {"_start"}}};
  };
  const auto folded = fold_stacks({stack(0, "poll", "PMPI_Recv", "a.c:7"),
                                   stack(1, "poll", "PMPI_Barrier", "a.c:9"),
                                   stack(2, "progress", "MPI_Barrier", "a.c:9"),
                                   {RankSet::only(3), {}, "denied"}});
  ASSERT_TEXT(join(describe_stacks(folded), "\n"),
              "ranks 1-2 in MPI_Barrier\n  from main (a.c:9)\n"
              "rank 0 in MPI_Recv\n  from main (a.c:7)\nno stack for rank 3: denied");
}

TEST(both_debuggers_outputs_are_read) {
  const char* frames = "poll|libc.so.6;|libmpi.so.12;Grid::step|grid.cpp:12;";
  ASSERT_TEXT(
      text_of(inspect::parse_eu_stack("TID 7:\n"
                                      "#0  0x00007f01 poll@@GLIBC_2.2.5 - /lib/libc.so.6\n"
                                      "#1  0x00007f02 - /lib/libmpi.so.12\n"
                                      "#2  0x00005503 Grid::step(void (*)(int)) const - /app\n"
                                      "    /src/grid.cpp:12:3\n")),
      frames);
  ASSERT_TEXT(text_of(inspect::parse_gdb("0x00007f01 in poll () from /lib/libc.so.6\n"
                                         "#0  0x00007f01 in poll () from /lib/libc.so.6\n"
                                         "#1  0x00007f02 in ?? () from /lib/libmpi.so.12\n"
                                         "#2  Grid::step (this=..., f=...) at src/grid.cpp:12\n")),
              frames);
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
