#include "common/wire/cause.h"

#include "common/base/listing.h"

namespace convene::wire {
namespace {

constexpr const char* kCauseNames[] = {
    "",        "rank_failed", "abort",   "rank_left", "cannot_start", "host_lost", "interrupted",
    "timeout", "killed",      "failure", "stalled"};

std::string name_rank(const Cause& cause) {
  std::string text = fmt::format("rank {}", cause.rank);
  if (!cause.other_job.empty()) text += " of spawned job " + cause.other_job;
  text += " on " + cause.host;
  return cause.pid != 0 ? fmt::format("{} (pid {})", text, cause.pid) : text;
}

std::string describe_departure(const Cause& cause) {
  const std::string waiting = cause.ranks.describe();
  if (cause.departure == Departure::unknown) {
    return fmt::format("rank {} of job {} has gone,\nwhile {} waited for it {}", cause.rank,
                       cause.other_job, waiting, cause.detail);
  }
  constexpr const char* kWhen[] = {"", "before joining the job", "without finalizing",
                                   "after finalizing"};
  return fmt::format("{} exited with status 0 {},\nwhile {} {} for it {}", name_rank(cause),
                     kWhen[std::min<std::size_t>(static_cast<std::size_t>(cause.departure), 3)],
                     waiting, cause.ranks.size() == 1 ? "waits" : "wait", cause.detail);
}

std::string describe_loss(const Cause& cause) {
  constexpr std::size_t kShown = 6;
  std::string text = cause.detail;
  if (!cause.behind.empty()) {
    const auto name_of = [&](std::uint32_t i) { return cause.behind[i]; };
    text += "\nout of reach behind it: " +
            name_some(IndexSet::span(0, cause.behind.size()), name_of, kShown);
  }
  return cause.ranks.empty() ? text : text + "\nlost with it: " + cause.ranks.describe();
}

}  // namespace

const char* name_of(CauseKind kind) {
  return kCauseNames[static_cast<std::size_t>(kind)];
}

CauseKind cause_kind_named(std::string_view name) {
  for (std::size_t i = 0; i < std::size(kCauseNames); ++i) {
    if (name == kCauseNames[i]) return static_cast<CauseKind>(i);
  }
  return CauseKind::failure;
}

std::string describe_exit(int code, int signal, bool out_of_memory) {
  if (out_of_memory) return "was killed by the kernel for running out of memory";
  if (signal != 0) return "was killed by " + signal_name(signal);
  return fmt::format("exited with status {}", code);
}

std::string Cause::text() const {
  if (kind == CauseKind::host_lost) return describe_loss(*this);
  if (kind == CauseKind::timeout && limit > 0) {
    return fmt::format("the job timed out after {} s{}{}{}", static_cast<double>(limit) / 1000,
                       was_queued ? ", while it waited for free slots" : "",
                       detail.empty() ? "" : "\n", detail);
  }
  if (kind == CauseKind::stalled && limit > 0) {
    return fmt::format("the job has made no progress for {} s{}{}",
                       static_cast<double>(limit) / 1000, detail.empty() ? "" : "\n", detail);
  }
  if (rank == kNoRank) return detail;
  switch (kind) {
    case CauseKind::rank_failed:
      return name_rank(*this) + ' ' + describe_exit(code, signal, out_of_memory) +
             (last_words.empty() ? "" : '\n' + last_words);
    case CauseKind::abort:
      return fmt::format("{} aborted the job with code {}{}{}", name_rank(*this), code,
                         detail.empty() ? "" : ": ", detail);
    case CauseKind::rank_left:
      return describe_departure(*this);
    default:
      return detail;
  }
}

void Cause::fields(Fields& f) {
  std::string name = name_of(kind);
  // A launcher that knows none of the fields below has only "message" to show, or to give.
  std::string message = f.is_decoding() ? "" : text();
  f("kind", name)("status", status)("message", message)("job", job)("rank", rank)("host", host);
  if (f.is_decoding()) {
    kind = cause_kind_named(name);
    detail = std::move(message);
  }
  if (!is_failure()) return;
  f("detail", detail)("other_job", other_job)("pid", pid)("code", code)("signal", signal);
  f("out_of_memory", out_of_memory)("departure", departure)("ranks", ranks)("behind", behind);
  f("limit", limit)("was_queued", was_queued)("last_words", last_words);
}

}  // namespace convene::wire
