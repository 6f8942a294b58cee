// The words for how a job ends.
#pragma once

#include "daemon/core/context.h"

namespace convene::core::causes {

// "rank 5 on node2 (pid 4711)"
std::string name_rank(const Context& context, const wire::JobSpec& spec, Rank rank,
                      std::int32_t pid = 0);
// "node1, node2 and 7 more"
std::string name_hosts(const Context& context, const HostSet& hosts);

enum class Departure { before_joining, without_finalizing, finalized };

wire::Cause rank_failed(const Context& context, const wire::JobSpec& spec,
                        const wire::RankExit& exit);
wire::Cause aborted(const Context& context, const wire::JobSpec& spec, Rank rank, std::int32_t pid,
                    const wire::Abort& request);
wire::Cause rank_left(const Context& context, const wire::JobSpec& spec, Rank rank,
                      std::int32_t pid, Departure departure, const RankSet& waiting,
                      std::string_view where);
wire::Cause host_lost(const Context& context, const wire::HostsLost& lost, const RankSet& ranks);
wire::Cause proxy_gave_up(const Context& context, JobNumber job, const wire::GiveUp& request);

std::string never_joined(const Context& context, const wire::JobSpec& spec, const RankSet& missing);

}  // namespace convene::core::causes
