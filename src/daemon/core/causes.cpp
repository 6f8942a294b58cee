#include "daemon/core/causes.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace convene::core::causes {
namespace {

std::string quote_of(std::string_view text) {
  constexpr std::size_t kLongest = 1024;
  return printable(trim(text).substr(0, kLongest));
}

wire::Cause about_rank(const Context& context, const wire::JobSpec& spec, Rank rank,
                       std::int32_t pid, wire::CauseKind kind, int status) {
  return {.kind = kind,
          .status = status,
          .job = spec.number,
          .rank = rank,
          .host = context.name_of(spec.placement.host_of(rank)),
          .other_job = spec.parent != 0 ? wire::job_id(context.tree_id, spec.number) : "",
          .pid = pid};
}

}  // namespace

wire::Cause rank_failed(const Context& context, const wire::JobSpec& spec,
                        const wire::RankExit& exit) {
  wire::Cause cause =
      about_rank(context, spec, exit.rank, exit.pid, wire::CauseKind::rank_failed, exit.status());
  cause.code = exit.code;
  cause.signal = exit.signal;
  cause.out_of_memory = exit.out_of_memory;
  cause.last_words = exit.last_words;
  return cause;
}

wire::Cause aborted(const Context& context, const wire::JobSpec& spec, Rank rank, std::int32_t pid,
                    const wire::Abort& request) {
  // An exit status has only eight bits, and a failure must not be cut down to success.
  const int low_byte = request.code & 0xff;
  const int status = low_byte == 0 && request.code != 0 ? 1 : low_byte;
  wire::Cause cause = about_rank(context, spec, rank, pid, wire::CauseKind::abort, status);
  cause.code = request.code;
  cause.detail = quote_of(request.message);
  return cause;
}

wire::Cause rank_left(const Context& context, const wire::JobSpec& spec, Rank rank,
                      std::int32_t pid, wire::Departure departure, const RankSet& waiting,
                      std::string where) {
  wire::Cause cause =
      about_rank(context, spec, rank, pid, wire::CauseKind::rank_left, wire::kOwnFailureStatus);
  cause.departure = departure;
  cause.ranks = waiting;
  cause.detail = std::move(where);
  return cause;
}

wire::Cause host_lost(const Context& context, const wire::HostsLost& lost) {
  wire::Cause cause{.kind = wire::CauseKind::host_lost,
                    .status = wire::kOwnFailureStatus,
                    .detail = lost.message,
                    .host = context.name_of(lost.hosts.front())};
  for (const HostIndex host : lost.hosts) {
    if (host != lost.hosts.front()) cause.behind.push_back(context.name_of(host));
  }
  return cause;
}

wire::Cause proxy_gave_up(const Context& context, JobNumber job, const wire::GiveUp& request) {
  return wire::own_failure(
      fmt::format("on {}, the PMIx server cannot go on:\n{}", context.name_of(context.shape.self()),
                  quote_of(request.reason)),
      job);
}

}  // namespace convene::core::causes
