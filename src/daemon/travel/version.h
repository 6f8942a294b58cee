#pragma once

namespace convene::travel {

// The release and a checksum of the daemon's sources, as in "0.1.0+3735928559". Builds for
// different machines share it, so that they can be in one tree. The Makefile defines it.
extern const char kVersion[];

}  // namespace convene::travel
