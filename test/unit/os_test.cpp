#include <cerrno>

#include "common/base/limits.h"
#include "common/os/capture.h"
#include "common/os/system.h"
#include "unit.h"

using namespace convene;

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
