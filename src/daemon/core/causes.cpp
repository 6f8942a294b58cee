#include "daemon/core/causes.h"

#include <fmt/core.h>

#include "common/base/listing.h"
#include "common/base/text.h"

namespace convene::core::causes {
namespace {

std::string quote_of(std::string_view text) {
  constexpr std::size_t kLongest = 1024;
  return printable(trim(text).substr(0, kLongest));
}

wire::Cause about_rank(const Context& context, const wire::JobSpec& spec, Rank rank,
                       std::int32_t pid, wire::CauseKind kind, int status, std::string_view what) {
  return {.kind = kind,
          .status = status,
          .message = fmt::format("{} {}", name_rank(context, spec, rank, pid), what),
          .job = spec.number,
          .rank = rank,
          .host = context.name_of(spec.placement.host_of(rank))};
}

}  // namespace

std::string name_rank(const Context& context, const wire::JobSpec& spec, Rank rank,
                      std::int32_t pid) {
  std::string text = fmt::format("rank {}", rank);
  if (spec.parent != 0) text += " of spawned job " + wire::job_id(context.tree_id, spec.number);
  text += " on " + context.name_of(spec.placement.host_of(rank));
  return pid != 0 ? fmt::format("{} (pid {})", text, pid) : text;
}

std::string name_hosts(const Context& context, const HostSet& hosts) {
  constexpr std::size_t kShown = 6;
  return name_some(
      hosts, [&](HostIndex host) { return context.name_of(host); }, kShown);
}

wire::Cause rank_failed(const Context& context, const wire::JobSpec& spec,
                        const wire::RankExit& exit) {
  return about_rank(context, spec, exit.rank, exit.pid, wire::CauseKind::rank_failed, exit.status(),
                    exit.describe());
}

wire::Cause aborted(const Context& context, const wire::JobSpec& spec, Rank rank, std::int32_t pid,
                    const wire::Abort& request) {
  // An exit status has only eight bits, and a failure must not be cut down to success.
  const int low_byte = request.code & 0xff;
  const int status = low_byte == 0 && request.code != 0 ? 1 : low_byte;
  std::string what = fmt::format("aborted the job with code {}", request.code);
  if (const std::string quote = quote_of(request.message); !quote.empty()) what += ": " + quote;
  return about_rank(context, spec, rank, pid, wire::CauseKind::abort, status, what);
}

wire::Cause rank_left(const Context& context, const wire::JobSpec& spec, Rank rank,
                      std::int32_t pid, Departure departure, const RankSet& waiting,
                      std::string_view where) {
  const char* how = departure == Departure::before_joining       ? "before joining the job"
                    : departure == Departure::without_finalizing ? "without finalizing"
                                                                 : "after finalizing";
  return about_rank(context, spec, rank, pid, wire::CauseKind::rank_left, wire::kOwnFailureStatus,
                    fmt::format("exited with status 0 {},\nwhile {} {} for it {}", how,
                                waiting.describe(), waiting.size() == 1 ? "waits" : "wait", where));
}

wire::Cause host_lost(const Context& context, const wire::HostsLost& lost, const RankSet& ranks) {
  std::string message = lost.message;
  HostSet behind = lost.hosts;
  behind.remove(lost.hosts.front());
  if (!behind.empty()) message += "\nout of reach behind it: " + name_hosts(context, behind);
  if (!ranks.empty()) message += "\nlost with it: " + ranks.describe();
  return {.kind = wire::CauseKind::host_lost,
          .status = wire::kOwnFailureStatus,
          .message = std::move(message),
          .host = context.name_of(lost.hosts.front())};
}

wire::Cause proxy_gave_up(const Context& context, JobNumber job, const wire::GiveUp& request) {
  return wire::own_failure(
      fmt::format("on {}, the PMIx server cannot go on:\n{}", context.name_of(context.shape.self()),
                  quote_of(request.reason)),
      job);
}

std::string never_joined(const Context& context, const wire::JobSpec& spec,
                         const RankSet& missing) {
  const HostSet hosts = spec.placement.hosts_of(missing);
  return fmt::format(
      "{} on {} {} not joined the job after {:g} s, and the others wait\n"
      "the job goes on; `convene why {}` says more",
      missing.describe(), name_hosts(context, hosts), missing.size() == 1 ? "has" : "have",
      static_cast<double>(spec.join_notice) / 1000, wire::job_id(context.tree_id, spec.number));
}

}  // namespace convene::core::causes
