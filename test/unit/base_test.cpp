#include <csignal>
#include <random>
#include <set>

#include "common/base/hash.h"
#include "common/base/limits.h"
#include "common/base/placement.h"
#include "common/base/text.h"
#include "unit.h"

using namespace convene;
using namespace std::string_literals;

namespace {

using Model = std::set<std::uint32_t>;
constexpr std::uint32_t kUniverse = 40;

std::pair<RankSet, Model> random_set(std::mt19937& dice) {
  RankSet set;
  Model model;
  for (unsigned steps = dice() % 12; steps > 0; --steps) {
    const std::uint32_t first = dice() % kUniverse;
    const std::uint32_t end = std::min<std::uint32_t>(first + dice() % 6, kUniverse);
    if (dice() % 3 == 0) {
      set.remove(first);
      model.erase(first);
      continue;
    }
    set.add_span(first, end);
    for (std::uint32_t member = first; member < end; ++member) model.insert(member);
  }
  return {set, model};
}

}  // namespace

TEST(a_rank_set_behaves_as_a_set) {
  std::mt19937 dice(1);
  for (int round = 0; round < 300; ++round) {
    const auto [one, one_model] = random_set(dice);
    const auto [other, other_model] = random_set(dice);
    RankSet either, both, rest;
    std::uint32_t smaller = 0;
    bool agrees = true;
    for (std::uint32_t member = 0; member <= kUniverse; ++member) {
      const bool in_one = one_model.contains(member);
      const bool in_other = other_model.contains(member);
      agrees = agrees && one.contains(member) == in_one && one.index_of(member) == smaller;
      smaller += in_one ? 1 : 0;
      if (in_one || in_other) either.add(member);
      if (in_one) (in_other ? both : rest).add(member);
    }
    RankSet joined = one;
    joined.add(other);
    Model listed;
    for (const std::uint32_t member : one) listed.insert(member);
    ck_assert(agrees && listed == one_model && one.size() == one_model.size());
    ck_assert(joined == either && one.intersection(other) == both && one.minus(other) == rest);
    ck_assert(one.intersects(other) == !both.empty() && RankSet::parse(one.to_string()) == one);
  }
}

TEST(a_rank_set_reads_and_writes_ranges) {
  ASSERT_TEXT(RankSet::parse("7,0-2,3,2")->to_string(), "0-3,7");
  for (const char* bad : {"3-1", "1,", "-1", "1-", "a", "1 2", "1-2-3", "4294967295"}) {
    ck_assert_msg(!RankSet::parse(bad), "%s", bad);
  }
  ASSERT_TEXT(RankSet::parse("0-2,7")->to_list(), "0,1,2,7");
  ASSERT_TEXT(RankSet().describe(), "no ranks");
  ASSERT_TEXT(RankSet::only(5).describe("host"), "host 5");
  RankSet even;
  for (std::uint32_t rank = 0; rank < 100; rank += 2) even.add(rank);
  ASSERT_TEXT(even.describe(), "ranks 0,2,4,6,8,10,12,14 and 42 more");
}

TEST(a_placement_behaves_as_a_list_of_hosts) {
  std::mt19937 dice(2);
  for (int round = 0; round < 300; ++round) {
    Placement placement;
    std::vector<HostIndex> model;
    for (unsigned steps = dice() % 10; steps > 0; --steps) {
      const HostIndex host = dice() % 4;
      const std::uint32_t count = dice() % 3;
      placement.append(host, count);
      model.insert(model.end(), count, host);
    }
    ck_assert_uint_eq(placement.size(), model.size());
    const std::vector<HostIndex> nodes = placement.nodes();
    const Placement by_node = placement.by_node_rank();
    RankSet on_host[4];
    for (Rank rank = 0; rank < model.size(); ++rank) {
      ck_assert(placement.host_of(rank) == model[rank] &&
                nodes[by_node.host_of(rank)] == model[rank]);
      on_host[model[rank]].add(rank);
    }
    for (HostIndex host = 0; host < 4; ++host) {
      ck_assert(placement.ranks_on(host) == on_host[host]);
      ck_assert(placement.hosts().contains(host) == !on_host[host].empty());
      ck_assert(placement.hosts_of(on_host[host]) ==
                placement.hosts().intersection(RankSet::only(host)));
    }
  }
}

TEST(a_regular_placement_is_one_block_up_to_the_limit) {
  Placement placement;
  for (Rank rank = 0; rank < 4000; ++rank) placement.append(rank / 4, 1);
  ck_assert_uint_eq(placement.blocks().size(), 1);
  placement.append(0, limits::kRanks - 4000);
  ASSERT_FAILS(placement.append(0, 1), "at most 1048576 ranks");
}

TEST(printable_escapes_all_that_could_drive_a_terminal) {
  ASSERT_TEXT(printable("caf\xc3\xa9 \xf0\x9f\x99\x82"), "caf\xc3\xa9 \xf0\x9f\x99\x82");
  ASSERT_TEXT(printable("a\x1b[2J\n\t\x7f\0"s), "a\\x1b[2J\\n\\t\\x7f\\x00");
  ASSERT_TEXT(printable("\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe2\x82"),
              "\\xc2\\x9b \\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82");
  std::mt19937 dice(3);
  for (int round = 0; round < 300; ++round) {
    std::string bytes(dice() % 12, '\0');
    for (char& byte : bytes) byte = static_cast<char>(dice());
    ck_assert(printable(printable(bytes)) == printable(bytes) && from_hex(to_hex(bytes)) == bytes);
  }
}

TEST(small_text_helpers) {
  ASSERT_TEXT(shell_quote("a/b-c"), "a/b-c");
  ASSERT_TEXT(shell_quote(""), "''");
  ASSERT_TEXT(shell_quote("it's $HOME"), "'it'\\''s $HOME'");
  ASSERT_TEXT(trim(" \ta b\r\n"), "a b");
  ASSERT_TEXT(short_host_name("n1.example.org"), "n1");
  ASSERT_TEXT(short_host_name("10.0.0.1"), "10.0.0.1");
  ASSERT_TEXT(short_host_name("::ffff:10.0.0.1"), "::ffff:10.0.0.1");
  ck_assert(base_name("/a/b") == "b" && base_name("b") == "b");
  ck_assert(fnv_1a("foobar") == 0xbf9cf968 && fnv_1a("bar", fnv_1a("foo")) == 0xbf9cf968);
  ASSERT_TEXT(signal_name(SIGSEGV), "SIGSEGV");
  ck_assert(split(",a,", ',') == std::vector<std::string_view>({"", "a", ""}));
  ck_assert(parse_number<int>("-12") == -12 && !parse_number<int>("12 ") && !parse_number<int>(""));
  ck_assert(!parse_number<std::uint8_t>("256") && !from_hex("abc") && !from_hex("zz"));
  const std::vector<std::string> environment{"A=1", "AB=2", "A=3=4", "C"};
  ck_assert(find_variable(environment, "A") == "3=4" && !find_variable(environment, "C"));
}

TEST(words_are_split_as_a_shell_would) {
  ASSERT_TEXT(join(split_words(R"( a\ b  'c "d\' "e\"\f" '' $g)"), "|"), R"(a b|c "d\|e"\f||$g)");
  ASSERT_FAILS(split_words("a 'b"), "never closed");
}
