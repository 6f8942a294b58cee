#include <algorithm>
#include <memory>

#include "common/base/text.h"
#include "common/hang/mpi_calls.h"
#include "daemon/inspect/watch_record.h"
#include "unit.h"
#include "watch/functions.h"
#include "watch/record.h"

using namespace convene;
using Kind = wire::MpiOperation::Kind;

namespace {

constexpr std::uint64_t kWorld = 1, kCopy = 2;

wire::MpiOperation from(int peer, int tag = 0, std::uint64_t communicator = kWorld) {
  return {Kind::receive, communicator, peer, tag};
}

wire::MpiOperation to(int peer, int tag = 0, std::uint64_t communicator = kWorld) {
  return {Kind::send, communicator, peer, tag};
}

wire::MpiOperation collective(const char* function, std::uint32_t number, int root = -2,
                              std::uint64_t communicator = kWorld) {
  return {Kind::collective, communicator, root, 0, number, function};
}

struct Job {
  std::uint32_t size;
  std::vector<wire::MpiCall> calls;

  wire::MpiCall& add(Rank rank, const wire::MpiOperation& operation) {
    const char* const functions[] = {"MPI_Win_fence", "MPI_Send", "MPI_Recv",
                                     operation.function.c_str(), "MPI_Finalize"};
    calls.push_back({rank, functions[static_cast<int>(operation.kind)], {operation}});
    calls.back().communicators = {{kWorld, "world", {{0, 1, size}}},
                                  {kCopy, "copy\n", {{0, 1, size}}}};
    return calls.back();
  }
  void add(std::string_view ranks, const wire::MpiOperation& operation) {
    const RankSet set = RankSet::parse(ranks).value();
    for (const Rank rank : set) add(rank, operation);
  }
  std::string verdict() const {
    const hang::CallFinding finding = hang::explain_calls(calls, size);
    return (finding.is_deadlock ? "deadlock " : "open ") + finding.ranks.to_string();
  }
  std::string text() const { return join(hang::explain_calls(calls, size).lines, "\n"); }
};

}  // namespace

TEST(a_cycle_of_ten_thousand_ranks_is_two_lines) {
  Job job{10000};
  for (int rank = 0; rank < 10000; ++rank) job.add(rank, from((rank + 1) % 10000));
  ASSERT_TEXT(job.verdict(), "deadlock 0-9999");
  ASSERT_TEXT(job.text(),
              "These wait for each other in a cycle: rank 0 -> rank 1 -> rank 2 -> rank 3 -> "
              "rank 4 -> rank 5 -> 9994 more -> rank 0.\n"
              "Ranks 0-9999 wait in MPI_Recv to receive from ranks 0-9999 with tag 0 on world "
              "(0 from 1, 1 from 2, 2 from 3, 3 from 4, and so on).");
}

TEST(a_chain_with_a_tag_for_each_rank_leads_to_its_end_in_one_screen) {
  Job job{10000};
  for (int rank = 0; rank < 9999; ++rank) job.add(rank, from(rank + 1, rank));
  ASSERT_TEXT(job.verdict(), "open 9999");
  ck_assert_uint_le(split(job.text(), '\n').size(), 10);
}

TEST(a_cycle_is_a_deadlock_while_another_rank_computes) {
  Job job{4};
  job.add("0", to(1));
  job.add("1", to(0));
  job.add("2", collective("MPI_Barrier", 1));
  ASSERT_TEXT(job.verdict(), "deadlock 0-1");
  job.calls[0].has_free_thread = true;
  ASSERT_TEXT(job.verdict(), "open 0-1");
}

TEST(a_rank_that_polls_is_named_but_may_go_on) {
  Job job{3};
  job.add(0, from(1)).function = "MPI_Test";
  job.add("1-2", collective("MPI_Barrier", 1));
  ASSERT_TEXT(job.verdict(), "open 0");
}

TEST(what_may_yet_end_is_no_deadlock) {
  Job transfer{2}, sum{2}, farm{3}, fence{2};
  transfer.add("0", to(1));
  transfer.add("1", from(0));
  ASSERT_TEXT(transfer.verdict(), "open ");
  sum.add("0-1", collective("MPI_Allreduce", 9));
  ASSERT_TEXT(sum.verdict(), "open ");
  farm.add("0", from(wire::MpiOperation::kAny));
  farm.add("1", from(0));
  ASSERT_TEXT(farm.verdict(), "open 2");
  fence.add("0", from(1));
  fence.add("1", {});
  ASSERT_TEXT(fence.verdict(), "open ");
}

TEST(an_early_message_with_another_tag_is_no_fault_behind_a_straggler) {
  Job job{3};
  job.add(0, from(1, 5));
  job.add(1, from(2)).recent = {to(0, 6)};
  ASSERT_TEXT(job.verdict(), "open 2");
}

TEST(a_broadcast_that_has_returned_is_still_compared) {
  Job job{3};
  job.add(0, {Kind::finalize}).recent = {collective("MPI_Bcast", 4, 0)};
  job.add("1-2", collective("MPI_Bcast", 4, 1));
  ASSERT_TEXT(job.verdict(), "deadlock 0");
  ASSERT_TEXT(split(job.text(), '\n')[0],
              "The ranks disagree on collective 4 on world: rank 0 called MPI_Bcast with root 0; "
              "ranks 1-2 called MPI_Bcast with root 1.");
}

TEST(the_fewer_are_suspected_when_ranks_have_finalized) {
  Job early{4}, late{4};
  early.add("1", {Kind::finalize});
  early.add("0,2-3", collective("MPI_Barrier", 1));
  ASSERT_TEXT(early.verdict(), "deadlock 1");
  late.add("1", collective("MPI_Barrier", 1));
  late.add("0,2-3", {Kind::finalize});
  ASSERT_TEXT(late.verdict(), "deadlock 1");
}

TEST(a_collective_on_another_communicator_is_named_safely) {
  Job job{4};
  job.add("0-2", collective("MPI_Barrier", 2));
  job.add("3", collective("MPI_Barrier", 1, -2, kCopy));
  ASSERT_TEXT(job.verdict(), "deadlock 3");
  ASSERT_TEXT(split(job.text(), '\n')[1],
              "Rank 3 waits in MPI_Barrier, collective 1 on copy\\n. Ranks 0-2 are missing.");
}

TEST(a_record_of_garbage_is_read_within_its_bounds) {
  const auto file = std::make_shared<WatchFile>();
  auto* const bytes = reinterpret_cast<unsigned char*>(file.get());
  for (std::uint32_t function = 0; function <= kWatchFunctionCount; ++function) {
    std::fill_n(bytes, sizeof *file, function % 2 ? 0xff : 0x7f);
    file->null_request = file->done_bits = 0;
    for (WatchCall& call : file->threads[0].history) call.function = function;
    const std::vector<wire::MpiCall> calls = inspect::WatchRecord(file).waits(0);
    ck_assert_uint_eq(calls.size(), kWatchThreads);
    ck_assert_uint_le(hang::explain_calls(calls, 4).lines.size(), 12);
  }
}
