#include "daemon/app/slurm_clock.h"

#include <cstdlib>

#include "common/base/text.h"
#include "common/os/system.h"

namespace convene::app {
namespace {

constexpr Millis kFirstQuestion = 10000;
constexpr Millis kSqueuePatience = 10000;
constexpr Millis kBetweenQuestions = 15 * 60000;
constexpr Millis kBeforeLimit = 30000;
constexpr Millis kCloseEnough = 5000;

// "[DAYS-][HOURS:]MINUTES:SECONDS". Nothing for "UNLIMITED" and the like.
std::optional<Millis> parse_time_left(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto days = dash != text.npos ? parse_number<Millis>(text.substr(0, dash)) : 0;
  Millis seconds = 0;
  for (const std::string_view part : split(text.substr(dash + 1), ':')) {
    const auto number = parse_number<std::uint16_t>(part);
    if (!number || !days) return std::nullopt;
    seconds = 60 * seconds + *number;
  }
  return 1000 * (seconds + *days * 24 * 3600);
}

}  // namespace

SlurmClock::SlurmClock(io::Loop& loop, exec::Children& children, io::Callback on_last_minute)
    : loop_(loop),
      children_(children),
      on_last_minute_(std::move(on_last_minute)),
      next_question_(loop, [this] { ask(); }) {
  const char* job = getenv("SLURM_JOB_ID");
  if (job != nullptr && parse_number<std::uint64_t>(job)) next_question_.start(kFirstQuestion);
}

void SlurmClock::ask() {
  std::vector<std::string> environment = current_environment();
  std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("SQUEUE_"); });
  squeue_ = std::make_unique<exec::Subprocess>(
      loop_, children_,
      exec::Subprocess::Request{.argv = {"squeue", "--noheader", "--format=%A %L",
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
    if (words.size() != 2 || words[0] != getenv("SLURM_JOB_ID")) continue;
    const std::optional<Millis> left = parse_time_left(words[1]);
    const bool is_near = left && *left <= kBeforeLimit + kCloseEnough;
    if (is_near) on_last_minute_();
    next_question_.start(left && !is_near ? std::min(*left - kBeforeLimit, kBetweenQuestions)
                                          : kBetweenQuestions);
  }
}

}  // namespace convene::app
