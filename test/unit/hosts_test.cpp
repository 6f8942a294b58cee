#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "common/base/text.h"
#include "common/hosts/allocation.h"
#include "common/hosts/host_names.h"
#include "common/os/text_file.h"
#include "common/placer/placer.h"
#include "unit.h"

using namespace convene;
using namespace std::string_literals;

namespace {

std::string text_of(const HostList& list) {
  std::vector<std::string> parts;
  for (const ListedHost& host : list.hosts()) {
    parts.push_back((host.user.empty() ? "" : host.user + '@') + host.name);
    if (host.slots) parts.back() += fmt::format("={}", *host.slots);
    if (host.max_slots) parts.back() += fmt::format("<={}", *host.max_slots);
  }
  return join(parts, " ");
}

std::string listed(std::string_view text) {
  HostList list;
  list.add_list(text);
  return text_of(list);
}

std::string filed(std::string bytes) {
  HostList list;
  list.add_file_text(clean_text(std::move(bytes)), "hosts");
  return text_of(list);
}

std::string allocated(std::vector<std::string> environment) {
  const auto allocation = find_allocation(environment);
  return allocation ? allocation->scheduler + ": " + text_of(allocation->hosts) : "none";
}

// Hosts are a, b, c and so on; a slot count of -1 is none.
std::string dealt(const std::vector<int>& slots, std::uint32_t ranks, Dealing dealing) {
  std::vector<Capacity> hosts;
  for (const int count : slots) {
    hosts.push_back({static_cast<HostIndex>(hosts.size())});
    if (count >= 0) hosts.back().slots = count;
  }
  std::string letters;
  for (const HostIndex host : deal_ranks(hosts, ranks, dealing)) letters += char('a' + host);
  return letters;
}

}  // namespace

TEST(lists_expand_ranges_and_keep_their_padding) {
  ASSERT_TEXT(listed("a, b:2,me@n[08-10,3]:4,"), "a b=2 me@n08=4 me@n09=4 me@n10=4 me@n3=4");
  ASSERT_TEXT(listed("r[1-2]n[1-2].ib"), "r1n1.ib r1n2.ib r2n1.ib r2n2.ib");
  ASSERT_TEXT(listed("10.0.0.[1-2]:2"), "10.0.0.1=2 10.0.0.2=2");
}

TEST(an_ipv6_address_takes_a_count_only_in_brackets) {
  ASSERT_TEXT(listed("fd00::2,[fd00::3]:2,me@[fe80::1%eth0]"), "fd00::2 fd00::3=2 me@fe80::1%eth0");
}

TEST(repeated_names_count_slots) {
  ASSERT_TEXT(listed("a,b,A"), "a=2 b=1");
  ASSERT_TEXT(listed("a:2,b,a:3"), "a=5 b");
}

TEST(a_host_has_a_turn_for_each_run_of_mentions) {
  HostList list;
  list.add_list("a,A,b:3,a,n[1-100],n7");
  const std::vector<ListedHost> turns = list.turns();
  ck_assert_uint_eq(turns.size(), 104);
  ck_assert(turns[0].slots == 2U && turns[1].slots == 3U && turns[2].slots == 1U);
  ASSERT_TEXT(turns[2].name, "a");
  ck_assert(list.hosts().size() == 102 && list.find("N7")->slots == 2U);
}

TEST(a_name_matches_with_or_without_its_domain) {
  HostList list;
  list.add_list("a,b.x.org,c.x.org,c.y.org,d,d.x.org,10.0.0.1");
  const auto found = [&](std::string_view name) {
    return list.find(name) != nullptr ? list.find(name)->name : "none";
  };
  ASSERT_TEXT(found("A.x.org") + ' ' + found("B") + ' ' + found("c.Y.org"), "a b.x.org c.y.org");
  ASSERT_TEXT(found("d") + ' ' + found("d.x.org"), "d d.x.org");
  ASSERT_TEXT(found("b.y.org") + ' ' + found("b.x") + ' ' + found("10"), "none none none");
  ASSERT_FAILS(found("c"), "'c' could be c.x.org or c.y.org");
}

TEST(names_that_a_shell_or_ssh_could_misread_are_refused) {
  for (const char* name : {"-oProxyCommand=x", "a;b", "$(x)", "`x`", "a b", "a|b", "a'b", "a\nb",
                           "me@-x", "a/b", "fe80::1%$(x):2x", "[a]", "*"}) {
    ASSERT_FAILS(listed(name), " is not a ");
  }
  ASSERT_FAILS(listed("-l@a"), "'-l' is not a user name");
  ASSERT_FAILS(listed("a\x1b[2J"), "'a\\x1b[2J'");
}

TEST(malformed_lists_say_what_is_wrong) {
  ASSERT_FAILS(listed("n[4-1]"), "runs backwards");
  ASSERT_FAILS(listed("n[1-4"), "never closed");
  ASSERT_FAILS(listed("a:two"), "slot count in 'a:two'");
  ASSERT_FAILS(listed("a:-1"), "slot count in 'a:-1'");
  ASSERT_FAILS(listed("a,2"), "HOST:COUNT");
  ASSERT_FAILS(listed(" , "), "names no host");
  ASSERT_FAILS(listed("x@a,y@a"), "two users");
}

TEST(a_range_past_the_limit_is_refused_unexpanded) {
  ASSERT_FAILS(listed("n[0-1048576]"), "limit of 1048576 hosts");
  ASSERT_FAILS(listed("n[0-18446744073709551615]"), "limit of 1048576 hosts");
  ASSERT_FAILS(listed("a[1-65536]b[1-65536]c[1-65536]d[1-65536]"), "limit of 1048576 hosts");
}

TEST(every_hostfile_dialect_is_read) {
  ASSERT_TEXT(filed("a\nb:2\nc slots=2\nd slots = 2 max-slots=4\ne max_slots=3\nme@f\n"
                    "g user=you cpu=2\nh 4\ni 8 all.q@i UNDEFINED\nfd00::1 slots=2\nj : 2\nk, l"),
              "a b=2 c=2 d=2<=4 e=3<=3 me@f you@g=2 h=4 i=8 fd00::1=2 j=2 k l");
}

TEST(a_hostfile_error_names_the_file_the_line_and_the_word) {
  ASSERT_FAILS(filed("a\r\n\r\nb slots=2 oops\r\n"), "hosts:3: unexpected word 'oops'");
  ASSERT_FAILS(filed("a slots=many"), "hosts:1: the slot count in 'slots=many'");
  ASSERT_FAILS(filed("a:2 slots=3"), "hosts:1: 'a:2' is given a slot count twice");
  ASSERT_FAILS(filed("a slots=4 max_slots=2"), "has 4 slots but max_slots=2");
  ASSERT_FAILS(filed("# nothing\n"), "names no host");
  ASSERT_FAILS(filed("\177ELF\2\1\1\0\0"s), "not text");
}

TEST(slurm_gives_uneven_task_counts) {
  ASSERT_TEXT(allocated({"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n[0-2],gpu",
                         "SLURM_TASKS_PER_NODE=4(x2),1,3"}),
              "Slurm: n0=4 n1=4 n2=1 gpu=3");
  ASSERT_TEXT(allocated({"SLURM_JOB_NODELIST=n[0-2]"}), "none");
  ASSERT_FAILS(allocated({"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=a", "SLURM_TASKS_PER_NODE=4(x"}),
               "$SLURM_TASKS_PER_NODE: ");
}

TEST(inside_a_slurm_step_the_cpus_describe_the_job) {
  ASSERT_TEXT(allocated({"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=a,b", "SLURM_TASKS_PER_NODE=1",
                         "SLURM_JOB_CPUS_PER_NODE=4,2", "SLURM_CPUS_PER_TASK=2"}),
              "Slurm: a=2 b=1");
}

TEST(a_heterogeneous_job_has_the_hosts_of_all_its_components) {
  std::vector<std::string> environment{"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=a"};
  for (const char* hosts : {"0=a", "1=b,a,c"}) {
    environment.push_back("SLURM_JOB_NODELIST_HET_GROUP_"s + hosts);
  }
  for (const char* tasks : {"0=2", "1=3(x3)"}) {
    environment.push_back("SLURM_TASKS_PER_NODE_HET_GROUP_"s + tasks);
  }
  ASSERT_TEXT(allocated(environment), "Slurm: a=2 b=3 c=3");
  ASSERT_TEXT(text_of(find_allocation(environment)->components.at(1)), "b=3 c=3");
  environment.emplace_back("SLURM_CPUS_PER_TASK_HET_GROUP_1=4");
  ck_assert_uint_eq(find_allocation(environment)->cpus_per_task, 0);
  environment.emplace_back("SLURM_CPUS_PER_TASK_HET_GROUP_0=4");
  ck_assert_uint_eq(find_allocation(environment)->cpus_per_task, 4);
}

TEST(lsf_gives_pairs_or_repeated_names) {
  ASSERT_TEXT(allocated({"LSB_MCPU_HOSTS=a 2 b 4 ", "LSB_HOSTS=a"}), "LSF: a=2 b=4");
  ASSERT_TEXT(allocated({"LSB_HOSTS=a a b"}), "LSF: a=2 b=1");
  ASSERT_FAILS(allocated({"LSB_MCPU_HOSTS=a 2 b"}), "'b' has no slot count");
}

TEST(hosts_without_counts_share_the_ranks_in_even_blocks) {
  ASSERT_TEXT(dealt({-1, -1, -1}, 8, Dealing::fill), "aaabbbcc");
  ASSERT_TEXT(dealt({-1, -1, -1}, 2, Dealing::fill), "ab");
  ASSERT_TEXT(dealt({-1, 2}, 6, Dealing::fill), "aaaabb");
}

TEST(slots_are_filled_and_then_stretched_in_proportion) {
  ASSERT_TEXT(dealt({3, 3}, 4, Dealing::fill), "aaab");
  ASSERT_TEXT(dealt({1, 3}, 8, Dealing::fill), "aabbbbbb");
  ASSERT_TEXT(dealt({3, 3}, 4, Dealing::spread), "aabb");
  ASSERT_TEXT(dealt({1, 3}, 4, Dealing::round_robin), "abbb");
  ASSERT_TEXT(dealt({2, 1}, 5, Dealing::wrap), "aabaa");
}

TEST(programs_share_the_common_hosts_unless_they_have_their_own) {
  std::vector<wire::Program> programs = {{.count = 1}, {}, {}};
  Capacities capacities{.common = {{0, 2}, {1, 2}}, .own = {{}, {{2, 2}}}};
  const Placement placement = place_ranks(programs, capacities, Dealing::fill);
  std::string letters;
  for (Rank rank = 0; rank < placement.size(); ++rank)
    letters += char('a' + placement.host_of(rank));
  ASSERT_TEXT(letters, "accabb");
  ck_assert(programs[1].count == 2 && programs[2].count == 3);
  capacities.limit = "2 per host";
  programs[0].count = 2;
  ASSERT_FAILS(place_ranks(programs, capacities, Dealing::fill), "at 2 per host there is room for");
}

TEST(any_deal_places_every_rank_within_the_limits) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<Capacity> hosts;
    std::uint64_t room = 0;
    for (HostIndex host = 0, count = 1 + random() % 6; host < count; ++host) {
      Capacity& added = hosts.emplace_back(Capacity{host});
      if (random() % 3 != 0) added.slots = 1 + random() % 5;
      if (added.slots && random() % 2 == 0) added.max_slots = *added.slots + random() % 4;
      room += added.max_slots.value_or(1000);
    }
    const std::uint32_t ranks = 1 + random() % 40;
    const auto dealing = static_cast<Dealing>(random() % 4);
    if (ranks > room) {
      ASSERT_FAILS(deal_ranks(hosts, ranks, dealing), "max_slots allow only");
      continue;
    }
    const std::vector<HostIndex> deal = deal_ranks(hosts, ranks, dealing);
    ck_assert_uint_eq(deal.size(), ranks);
    for (const Capacity& host : hosts) {
      const auto count = static_cast<std::uint32_t>(std::ranges::count(deal, host.host));
      const std::uint32_t slots = host.slots.value_or(1);
      ck_assert(count <= host.max_slots.value_or(ranks));
      ck_assert(ranks <= total_slots(hosts) ? count <= slots : count >= slots);
    }
  }
}
