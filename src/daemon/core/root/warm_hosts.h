// The hosts that have a warm Python process for a run with --preimport.
#pragma once

#include "common/wire/preimport_messages.h"
#include "daemon/core/context.h"
#include "daemon/core/root/members.h"

namespace convene::core {

class WarmHosts {
 public:
  // A host that is given ranks makes its own.
  void add(const HostSet& hosts) { hosts_.add(hosts); }
  void on_lost(const HostSet& hosts) { hosts_ = hosts_.minus(hosts); }
  // Those of `spares` that are up, and have not been told yet.
  HostSet cold_among(const HostSet& spares, const Members& members) const;
  void warm_up(Context& context, HostIndex spare, wire::JobSpec spec);
  void cool_down(Context& context, JobNumber run) const;
  // What to tell the user. Empty but for the first time.
  std::string notice_of(const Context& context, const wire::NotForked& news);

 private:
  HostSet hosts_;
  bool has_told_ = false;
};

}  // namespace convene::core
