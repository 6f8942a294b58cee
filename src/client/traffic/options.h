// The options that name operations, patterns and followers. Each parser throws for a bad one.
#pragma once

#include "client/traffic/plan.h"

namespace convene::traffic {

// "put", or a weighted mix such as "put:3,get:1".
std::vector<Share> parse_mix(std::string_view text);
std::string format_mix(const std::vector<Share>& mix);
// Adds the patterns of a list such as "ring,incast".
void add_patterns(std::string_view text, std::vector<Pattern>& patterns);

// Given each follower's host, gives its name: "node1", or "node1/0" where a host has several.
std::vector<std::string> name_followers(const std::vector<std::string>& hosts);
// Adds the flows of a list such as "node1:node2,2:0", whose ends are names or numbers.
void add_listed_flows(std::string_view text, const std::vector<std::string>& names,
                      Workload& workload);

// Fills in the defaults that depend on other options, and refuses what cannot go together.
void complete(Sweep& sweep);

}  // namespace convene::traffic
