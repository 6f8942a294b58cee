#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "common/base/limits.h"
#include "common/os/capture.h"
#include "common/os/cpu_quota.h"
#include "common/os/fd.h"
#include "common/os/system.h"
#include "common/os/text_file.h"
#include "unit.h"

using namespace convene;
using namespace std::string_literals;

namespace {

constexpr Millis kAmple = 60000;

Capture shell(const char* script) {
  return {{"sh", "-c", script}, current_environment()};
}

}  // namespace

TEST(each_program_gets_the_input_and_its_streams_are_kept_apart) {
  std::vector<Capture> programs(40, shell("cat; echo trouble >&2"));
  programs.push_back({{"no-such-program"}});
  run_and_capture(programs, "some input", kAmple);
  ck_assert_int_eq(programs.back().start_error, ENOENT);
  ASSERT_TEXT(programs.back().err, "cannot run no-such-program: No such file or directory");
  programs.pop_back();
  for (const Capture& program : programs) {
    ck_assert(program.out == "some input" && program.err == "trouble\n" && !program.timed_out);
  }
}

TEST(a_program_is_stopped_when_it_takes_too_long_or_says_too_much) {
  Capture slow = shell("exec sleep 1000");
  run_and_capture({&slow, 1}, "", 0);
  ck_assert(slow.timed_out);
  Capture endless = shell("exec yes");
  run_and_capture({&endless, 1}, "", kAmple);
  ck_assert(!endless.timed_out && endless.out.size() / limits::kMiB == 1);
}

TEST(text_is_the_same_however_it_was_saved) {
  for (const std::string& bytes :
       {"\xef\xbb\xbf"
        "a\r\nb"s,
        "a\rb\x1a"s,
        "\xff\xfe"
        "a\0\r\0\n\0b\0"s,
        "\xfe\xff\0a\0\n\0b"s, "\xff\xfe\0\0a\0\0\0\n\0\0\0b\0\0\0"s, "a\u200b\n\ufeffb"s}) {
    ASSERT_TEXT(clean_text(bytes), "a\nb");
  }
}

TEST(without_a_mark_text_is_utf8_or_is_refused) {
  ASSERT_FAILS(clean_text("a\0\n\0b\0"s), "line 1 is not text in UTF-8");
  ASSERT_FAILS(clean_text("a\n# caf\xe9\n"), "line 2 is not text in UTF-8");
  ASSERT_FAILS(clean_text("\xff\xfex"), "byte-order mark");
}

TEST(wide_text_keeps_every_character) {
  const auto bytes_of = [](const auto& wide) {
    return std::string(reinterpret_cast<const char*>(wide), sizeof wide - sizeof wide[0]);
  };
  ASSERT_TEXT(clean_text(bytes_of(u"\ufeffa\u00e9\u20ac\U0001f600")), "a\u00e9\u20ac\U0001f600");
  ASSERT_TEXT(clean_text(bytes_of(U"\ufeffa\u00e9\u20ac\U0001f600")), "a\u00e9\u20ac\U0001f600");
  ASSERT_FAILS(clean_text(bytes_of(u"\ufeffa\xd83dx")), "save it as UTF-8");
}

TEST(the_tightest_cpu_quota_of_either_version_counts_and_is_rounded_up) {
  std::string top = "/tmp/convene-cgroup-XXXXXX";
  ck_assert(mkdtemp(top.data()) != nullptr);
  const auto put = [&](const std::string& group, const char* name, const char* text) {
    make_directories(top + group, 0700);
    std::ofstream(top + group + '/' + name) << text;
  };
  put("/pod", "cpu.max", "250000 100000\n");
  put("/pod/a:b", "cpu.max", "max 100000\n");
  put("/pod/small", "cpu.max", "10000 100000\n");
  put("/cpu", "cpu.cfs_quota_us", "400000\n");
  put("/cpu", "cpu.cfs_period_us", "100000\n");
  put("/cpu/free", "cpu.cfs_quota_us", "-1\n");
  ck_assert(cpu_quota_of("0::/pod/a:b\n", top) == 3U);
  ck_assert(cpu_quota_of("0::/pod/small\n", top) == 1U);
  ck_assert(!cpu_quota_of("3:cpuset:/free\n0::/\n", top));
  ck_assert(cpu_quota_of("2:cpu,cpuacct:/docker/unseen\n0::/\n", top) == 4U);
  ck_assert(cpu_quota_of("2:cpu:/free\n", top) == 4U);
  remove_tree(top);
}
