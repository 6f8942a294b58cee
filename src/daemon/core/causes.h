// Makes the causes that concern a rank or a host.
#pragma once

#include "daemon/core/context.h"

namespace convene::core::causes {

wire::Cause rank_failed(const Context& context, const wire::JobSpec& spec,
                        const wire::RankExit& exit);
wire::Cause aborted(const Context& context, const wire::JobSpec& spec, Rank rank, std::int32_t pid,
                    const wire::Abort& request);
wire::Cause rank_left(const Context& context, const wire::JobSpec& spec, Rank rank,
                      std::int32_t pid, wire::Departure departure, const RankSet& waiting,
                      std::string where);
wire::Cause host_lost(const Context& context, const wire::HostsLost& lost);
wire::Cause proxy_gave_up(const Context& context, JobNumber job, const wire::GiveUp& request);

}  // namespace convene::core::causes
