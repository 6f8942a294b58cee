// What this daemon knows, as the state commands want it.
#pragma once

#include "common/wire/state_messages.h"
#include "daemon/core/node.h"
#include "daemon/front/peers.h"
#include "daemon/net/tree.h"

namespace convene::app {

// Without what only /proc can tell: convene-inspect adds that.
wire::RanksReport report_ranks(const core::Node& node, const core::Job& job);
wire::KeysReport report_keys(const core::Job& job, const wire::KeysQuestion& question);
wire::PeersReport report_peers(const core::Context& context, const front::Peers& peers,
                               const net::Tree& tree);

}  // namespace convene::app
