#include "client/cli/launch/scorecard.h"

#include <fmt/core.h>

namespace convene {
namespace {

constexpr std::size_t kIndicesTold = 10;

}  // namespace

void Scorecard::add(const RunRecord& run) {
  if (!run.index) return;
  if (run.job.cause.is_failure()) {
    ++failed_;
  } else {
    succeeded_.add(*run.index);
  }
}

bool Scorecard::may_tell_of(const RunRecord& run) const {
  return !run.index || told_of_.contains(*run.index) || told_of_.size() < kIndicesTold;
}

ArrayTally Scorecard::tally(std::uint32_t running) const {
  return {indices_.size(), running, succeeded_.size(), failed_};
}

std::string Scorecard::describe_end() const {
  const RankSet again = indices_.minus(succeeded_);
  if (again.empty()) return "";
  const std::uint32_t unfinished = again.size() - failed_;
  return fmt::format(
      "{} of {} jobs failed{}; to run them again: --array {}", failed_, indices_.size(),
      unfinished > 0 ? fmt::format(" and {} did not finish", unfinished) : "", again.to_string());
}

}  // namespace convene
