// PMIx_Publish, PMIx_Lookup and PMIx_Unpublish over the daemon's names. A plain string is stored as
// it is, so that ranks which speak PMI or use libconvene can read it.
#pragma once

#include "daemon/front/pmix/namespaces.h"

namespace convene::pmix {

// The names and values among `info`, which holds directives too. Nothing if one cannot be packed.
std::optional<std::vector<wire::Publish>> names_to_publish(std::span<const pmix_info_t> info);

struct NameLookup {
  pmix_proc_t asker;
  std::vector<std::string> names;
  Millis timeout;
  pmix_lookup_cbfunc_t done;
  void* context;
};

class Names {
 public:
  explicit Names(DaemonLink& link) : link_(link) {}

  void publish(Rank rank, const std::vector<wire::Publish>& entries, Completion done);
  void look_up(const NameLookup& lookup);
  // No names: all that the rank has published.
  void unpublish(Rank rank, std::vector<std::string> names, Completion done);

 private:
  DaemonLink& link_;
  std::map<std::string, Rank> publishers_;
};

}  // namespace convene::pmix
