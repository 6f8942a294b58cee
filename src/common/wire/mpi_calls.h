// The MPI call that a rank is in, as the library of --watch has recorded it.
#pragma once

#include "common/base/ids.h"
#include "common/wire/codec.h"

namespace convene::wire {

struct MpiCall {
  Rank rank = 0;
  std::string function;  // "MPI_Recv"
  void fields(Fields& f) { f("rank", rank)("function", function); }
};

}  // namespace convene::wire
