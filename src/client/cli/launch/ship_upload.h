#pragma once

#include "client/cli/launch/ship_list.h"
#include "client/cli/tree/control.h"

namespace convene {

// Packs the files and sends them to the tree's root, which holds them from then on. So a job that
// queues or restarts runs them as they are now. Throws Error if a file changes meanwhile.
wire::Shipment upload_shipment(const ShipList& list, Control& control);

}  // namespace convene
