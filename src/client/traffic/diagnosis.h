// The judging half of a check: which hosts, and which links, explain what was measured.
#pragma once

#include "client/traffic/roster.h"
#include "client/traffic/survey.h"

namespace convene::traffic {

struct BadHost {
  Follower follower = 0;
  std::string reason;
};

struct BadLink {
  Pair ends;
  std::string reason;
};

struct Diagnosis {
  Links links;
  Typical typical;
  std::vector<BadHost> bad_hosts;
  std::vector<BadLink> bad_links;  // those that no bad host explains, one for both directions
  std::vector<Follower> fell_back_to_tcp;
  bool ok = true;
};

// A host is bad if it was lost, or has trouble with most of its peers and with two at least.
Diagnosis diagnose(Links links, const Roster& roster, const Plan& plan);

}  // namespace convene::traffic
