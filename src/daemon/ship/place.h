// Where on a host shipped files go.
#pragma once

#include "common/os/fd.h"
#include "common/wire/job.h"

namespace convene::ship {

// A directory with room for the shipment. The run directory will not do: it is in memory, which the
// job needs, and what the ranks write must outlast it. Throws Error if there is none.
std::string choose_place(const wire::Shipment& shipment);
bool forbids_programs(const std::string& directory);
// A file without a name, so that no kill can leave it behind.
Fd make_nameless_file(const std::string& directory);

}  // namespace convene::ship
