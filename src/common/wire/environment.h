// What the launcher decides about the ranks' variables. daemon/exec/environment.h applies it.
#pragma once

#include "common/wire/codec.h"

namespace convene::wire {

struct EnvironmentPolicy {
  bool default_threads = true;  // set OMP_NUM_THREADS where the user has not
  void fields(Fields& f) { f("default_threads", default_threads); }
};

}  // namespace convene::wire
