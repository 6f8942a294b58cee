#pragma once

#include "daemon/core/context.h"

namespace convene::core {

// The value of one of the attributes that wire::Attribute lists.
wire::Reply attribute_of(const Context& context, const Job& job, Rank rank, std::string_view name);

// "(vector,(first node,nodes,ranks on each),...)", as PMI has it.
std::string process_map_of(const Placement& placement);
std::uint32_t universe_size_of(const wire::TreeSpec& tree, const wire::JobSpec& spec);
wire::JobMap map_of(const wire::TreeSpec& tree, const wire::JobSpec& spec);

}  // namespace convene::core
