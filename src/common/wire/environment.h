// What the launcher decides about the ranks' variables. daemon/exec/environment.h applies it.
#pragma once

#include "common/wire/codec.h"

namespace convene::wire {

struct EnvironmentPolicy {
  std::string submit_host;      // by its own name for itself; the job's variables were read there
  bool forwards_all = true;     // if not, ranks start from their daemon's variables instead
  bool default_threads = true;  // set OMP_NUM_THREADS where the user has not
  bool as_mpiexec = false;      // where launchers disagree, do as an MPI launcher does
  bool torch_store = false;     // a daemon is to serve PyTorch's store, in place of rank 0
  // A rank with GPUs of its own has LOCAL_RANK=0, and DeepSpeed stops if Open MPI's local rank
  // differs from that. This leaves Open MPI's out.
  bool favour_torch = false;
  void fields(Fields& f) {
    f("submit_host", submit_host)("forwards_all", forwards_all)("default_threads", default_threads);
    f("as_mpiexec", as_mpiexec)("torch_store", torch_store)("favour_torch", favour_torch);
  }
};

}  // namespace convene::wire
