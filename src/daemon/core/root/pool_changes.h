// Hosts that join a pool or leave it, for `convene grow` and `convene drain`.
#pragma once

#include "daemon/core/root/records.h"
#include "daemon/core/root/resources.h"

namespace convene::core {

class PoolChanges {
 public:
  PoolChanges(Context& context, Members& members, Resources& resources, const Viewers& viewers,
              const Records& records)
      : context_(context),
        members_(members),
        resources_(resources),
        viewers_(viewers),
        records_(records) {}

  // These throw if the request makes no sense, and then change nothing.
  void grow(const Request& request, const wire::Grow& order);
  void drain(const HostSet& hosts);
  void resize(const wire::Resize& order);

  // Lets idle drained hosts go. Gives the requests to grow that can now be answered.
  std::vector<Request> advance();

 private:
  struct Growth {
    Request request;
    HostSet hosts;
    HostSet joining;  // those that were not members, and do not stay if they cannot start
  };

  wire::Host with_slots(wire::Host host) const;
  void check_members(const HostSet& hosts) const;
  bool is_in_use(HostIndex host) const;

  Context& context_;
  Members& members_;
  Resources& resources_;
  const Viewers& viewers_;
  const Records& records_;
  std::vector<Growth> growths_;
};

}  // namespace convene::core
