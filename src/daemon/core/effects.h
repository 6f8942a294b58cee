// All that the core can do to the world. Whoever drives it carries these out.
#pragma once

#include <variant>

#include "common/wire/preimport_messages.h"
#include "common/wire/tree_messages.h"

namespace convene::core {

// Where a reply goes. It means nothing to the core.
struct Ticket {
  std::uint64_t peer = 0;
  wire::Header request;
};

struct Response {
  Ticket ticket;
  wire::Reply reply;
  Bytes segment;  // what a fence collected
};

// `hop` is a child, the parent, or this host itself: then the frame must be fed back.
struct Send {
  HostIndex hop;
  wire::Frame frame;
};

struct StartRanks {
  JobNumber job;
};

// A get waits for a key of a rank on this host.
struct Want {
  Proc owner;
  std::string key;
};

// The daemons of these hosts are to be started. `children` are those that will be this one's.
struct StartDaemons {
  HostSet hosts;
  HostSet children;
};

// The child has been given up.
struct DropChild {
  HostIndex child;
};

// A frame for this host's convene-ship.
struct ToShipper {
  wire::Frame frame;
};

using Order = std::variant<StartRanks, Want, StartDaemons, DropChild, ToShipper, wire::Isolated,
                           wire::SignalRanks, wire::Input, wire::OutputTaken, wire::Prepare,
                           wire::Query, wire::Forget, wire::ToClient, wire::Shutdown, wire::Leave,
                           wire::Died, wire::WarmUp, wire::CoolDown>;

// Orders go first, so that a rank is signalled before its calls fail for the same reason.
struct Effects {
  std::vector<Order> orders;
  std::vector<Send> sends;
  std::vector<Response> responses;
  bool empty() const { return orders.empty() && sends.empty() && responses.empty(); }
};

}  // namespace convene::core
