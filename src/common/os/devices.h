#pragma once

namespace convene {

bool has_gpu();
// Whether this host has any of the devices among which an MPI library chooses.
bool has_fabric_or_gpu();

}  // namespace convene
