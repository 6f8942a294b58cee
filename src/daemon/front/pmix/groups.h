#pragma once

#include "daemon/front/pmix/fences.h"

namespace convene::pmix {

// PMIx_Group_construct and _destruct, on which Open MPI builds the communicators of MPI sessions.
// Each is a fence, and a new group gets a number that all its hosts work out alike.
class Groups {
 public:
  struct Completion {
    pmix_info_cbfunc_t function;
    void* context;
  };

  // What to do when the fence ends. For libpmix's thread only.
  Fences::Done on_constructed(std::string_view name, std::span<const pmix_proc_t> members,
                              Completion done);
  static Fences::Done on_destructed(Completion done);

 private:
  std::map<std::size_t, std::size_t> constructed_;  // how often, by the hash of the members
};

}  // namespace convene::pmix
