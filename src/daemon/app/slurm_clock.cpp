#include "daemon/app/slurm_clock.h"

#include <cstdlib>

#include "common/base/text.h"
#include "common/hosts/slurm.h"
#include "common/os/system.h"

namespace convene::app {
namespace {

constexpr Millis kFirstQuestion = 10000;
constexpr Millis kSqueuePatience = 10000;
constexpr Millis kBetweenQuestions = 15 * 60000;
constexpr Millis kBeforeLimit = 30000;
constexpr Millis kCloseEnough = 5000;

}  // namespace

SlurmClock::SlurmClock(io::Loop& loop, exec::Children& children, io::Callback on_last_minute)
    : loop_(loop),
      children_(children),
      on_last_minute_(std::move(on_last_minute)),
      next_question_(loop, [this] { ask(); }) {
  const char* job = getenv("SLURM_JOB_ID");
  if (job != nullptr && parse_number<std::uint64_t>(job)) next_question_.start(kFirstQuestion);
}

// It asks for the end, because squeue derives the time left from a limit in whole minutes, and so
// overstates it once somebody has set the job's EndTime.
void SlurmClock::ask() {
  std::vector<std::string> environment = squeue_environment();
  set_variable(environment, "SLURM_TIME_FORMAT", "%s");
  squeue_ = std::make_unique<exec::Subprocess>(
      loop_, children_,
      exec::Subprocess::Request{.argv = {"squeue", "--noheader", "--format=%A %e %T",
                                         std::string("--jobs=") + getenv("SLURM_JOB_ID")},
                                .env = std::move(environment),
                                .timeout = kSqueuePatience},
      [this](const auto& outcome) { on_answer(outcome); });
}

// The id of an array's last job brings up all of them.
void SlurmClock::on_answer(const exec::Subprocess::Outcome& outcome) {
  if (!outcome.succeeded())
    return outcome.started ? next_question_.start(kBetweenQuestions) : void();
  for (const std::string_view line : split(outcome.output, '\n')) {
    const std::vector<std::string_view> words = split(trim(line), ' ');
    if (words.size() != 3 || words[0] != getenv("SLURM_JOB_ID")) continue;
    const auto end = parse_number<std::uint32_t>(words[1]);  // "NONE" without a limit
    if (!end) return next_question_.start(kBetweenQuestions);
    const Millis left = Millis{*end} * 1000 - unix_millis();
    const bool is_near = left <= kBeforeLimit + kCloseEnough;
    // Slurm moves the end of a suspended job only when it resumes.
    if (is_near && words[2] == "SUSPENDED") return next_question_.start(kBeforeLimit);
    if (is_near) on_last_minute_();
    next_question_.start(is_near ? kBetweenQuestions
                                 : std::min(left - kBeforeLimit, kBetweenQuestions));
  }
}

}  // namespace convene::app
