#include <set>

#include "client/traffic/options.h"
#include "client/traffic/patterns.h"
#include "client/traffic/quantities.h"
#include "unit.h"

using namespace convene::traffic;

namespace {

std::string flows_of(Pattern pattern, const std::vector<Follower>& members) {
  std::string text;
  for (const Follower self : members) {
    for (const Flow& flow : flows_from(self, members, {.patterns = {pattern}})) {
      text += std::to_string(self) + ">";
      for (const Follower target : flow.targets) text += std::to_string(target);
      text += " ";
    }
  }
  return text;
}

void assert_disjoint(const Round& round) {
  std::set<Follower> busy;
  for (const auto& [from, to] : round)
    ck_assert(busy.insert(from).second && busy.insert(to).second);
}

}  // namespace

TEST(sizes_are_read_as_people_type_them) {
  for (const char* text : {"4096", "4k", "4K", "4KiB", "4 kib", " 4096B ", "4.096kB", "4Ki"}) {
    ck_assert_uint_eq(parse_size(text), 4096);
  }
  ck_assert_uint_eq(parse_size("1MiB"), 1048576);
  ck_assert_uint_eq(parse_size("1MB"), 1000000);
  ck_assert_uint_eq(parse_size("1.5k"), 1536);
  ck_assert_uint_eq(parse_size("1G"), 1073741824);
  for (const char* text : {"", "k", "-1", "4x", "1.5", "nan", "inf", "1e99", "0x10", "4kk"}) {
    ASSERT_FAILS(parse_size(text), "is not a whole number of bytes");
  }
  for (const char* text : {"0", "1025M"}) ASSERT_FAILS(parse_size(text), "from 1 byte to 1GiB");
  ASSERT_FAILS(parse_size("\033[2J"), "'\\x1b[2J'");
}

TEST(a_printed_size_reads_back) {
  for (const std::uint64_t size : {1U, 1000U, 1024U, 1536U, 3U << 20, 1U << 30, 1000000U}) {
    ck_assert_uint_eq(parse_size(format_size(size)), size);
  }
  ASSERT_TEXT(format_size(65536), "64KiB");
  ASSERT_TEXT(format_figure(0.012345) + " " + format_figure(12.345) + " " + format_figure(12345.6),
              "0.0123 12.3 12346");
}

TEST(a_range_doubles_up_to_its_end) {
  using Sizes = std::vector<std::uint64_t>;
  for (const char* text : {"8,1k..5k", "8, 1k-5k", "8,1k:5k"}) {
    ck_assert(parse_sizes(text) == (Sizes{8, 1024, 2048, 4096, 5120}));
  }
  ck_assert(parse_depths("1..4,4096") == (std::vector<std::uint32_t>{1, 2, 4, 4096}));
  ASSERT_FAILS(parse_sizes("1M..8"), "from a smaller value");
  ASSERT_FAILS(parse_sizes("8,,16"), "'' is not");
  ASSERT_FAILS(parse_depths("4097"), "a depth from 1 to 4096");
}

TEST(rates_tell_bits_from_bytes_from_operations) {
  ck_assert_double_eq(parse_rate("10k").ops_per_s, 1e4);
  ck_assert_double_eq(parse_rate("2.5M/s").ops_per_s, 2.5e6);
  ck_assert_double_eq(parse_rate("100MB/s").bytes_per_s, 1e8);
  ck_assert_double_eq(parse_rate("1MiB/s").bytes_per_s, 1048576);
  for (const char* text : {"8Gbit/s", "8Gb/s", "8Gbps", "8 gbit", "1GB/s", "1000"}) {
    ck_assert_double_eq(parse_mb_per_s(text), 1000);
  }
  ck_assert_double_eq(parse_latency_us("1.5ms"), 1500);
  ck_assert_uint_eq(parse_count("1e6"), 1000000);
  ASSERT_FAILS(parse_rate("0"), "is not a rate");
  ASSERT_FAILS(parse_mb_per_s("10G"), "is not a bandwidth");
  ASSERT_FAILS(parse_factor("0.5"), "above 1");
}

TEST(a_mix_has_weights_and_takes_other_tools_words) {
  ASSERT_TEXT(format_mix(parse_mix("WRITE:3, read,atomic=2,compare_swap")),
              "put:3,get:1,fetch-add:2,compare-swap:1");
  ASSERT_FAILS(parse_mix("puts"), "'puts' is not one of put, get, send");
  ASSERT_FAILS(parse_mix("put:0"), "needs a weight");
  ASSERT_FAILS(parse_mix("put,write"), "put is given twice");
  std::vector<Pattern> patterns;
  add_patterns("all-to-all,ping-pong,alltoall", patterns);
  ck_assert(patterns == (std::vector{Pattern::alltoall, Pattern::pingpong}));
  ASSERT_FAILS(add_patterns("listed", patterns), "is not one of pair");
}

TEST(flows_name_followers_or_number_them) {
  const std::vector<std::string> names = name_followers({"a", "a", "fe80::1", "b"});
  Workload workload;
  add_listed_flows("a/1:b,fe80::1:0,3:fe80::1", names, workload);
  ck_assert(workload.listed == (std::vector<Pair>{{1, 3}, {2, 0}, {3, 2}}));
  ck_assert(flows_from(2, {0, 1, 2, 3}, workload).at(0).targets == std::vector<Follower>{0});
  ASSERT_FAILS(add_listed_flows("b:4", names, workload), "a number from 0 to 3");
  ASSERT_FAILS(add_listed_flows("b:3", names, workload), "at both ends");
}

TEST(options_that_cannot_go_together_are_refused) {
  Sweep both{.workload = {.duration = 1, .count = 1}};
  ASSERT_FAILS(complete(both), "--duration or --count");
  Sweep poisson{.workload = {.poisson = true}};
  ASSERT_FAILS(complete(poisson), "needs a --rate");
  Sweep huge{.workload = {.mix = {{Op::rpc}}}, .sizes = {kLargestSize}};
  ASSERT_FAILS(complete(huge), "lower --depth");
  Sweep atomics{.workload = {.mix = {{Op::fetch_add}}}, .sizes = {64, 128}};
  complete(atomics);
  ck_assert(atomics.sizes == std::vector<std::uint64_t>{8});
}

TEST(patterns_are_laid_over_the_members_that_are_present) {
  const std::vector<Follower> members = {1, 2, 4};
  ASSERT_TEXT(flows_of(Pattern::pair, members), "1>2 ");
  ASSERT_TEXT(flows_of(Pattern::both, members), "1>2 2>1 ");
  ASSERT_TEXT(flows_of(Pattern::ring, members), "1>2 2>4 4>1 ");
  ASSERT_TEXT(flows_of(Pattern::incast, members), "2>1 4>1 ");
  ASSERT_TEXT(flows_of(Pattern::alltoall, members), "1>24 2>41 4>12 ");
}

TEST(every_pair_meets_once_in_about_n_rounds) {
  std::vector<Follower> members = {0};
  for (std::size_t count = 2; count <= 40; ++count) {
    members.push_back(members.back() + 2);
    const std::vector<Round> rounds = round_robin(members);
    ck_assert_uint_eq(rounds.size(), count - 1 + count % 2);
    std::set<Pair> met;
    for (const Round& round : rounds) {
      assert_disjoint(round);
      for (const Pair& pair : round) ck_assert(pair.from < pair.to && met.insert(pair).second);
    }
    ck_assert_uint_eq(met.size(), count * (count - 1) / 2);
    std::size_t packed = 0;
    for (const Round& round : pack_into_rounds({met.begin(), met.end()})) {
      assert_disjoint(round);
      packed += round.size();
    }
    ck_assert_uint_eq(packed, met.size());
  }
}
