#pragma once

#include <mutex>
#include <set>

#include "daemon/front/pmix/fences.h"

namespace convene::pmix {

// Direct modex over the daemon's remote get. Only libpmix sees a rank's commits, so nothing is put
// in advance: the daemon tells the owner's side which key is wanted, and that side puts under it
// all that the rank has committed so far.
class Modex {
 public:
  struct Request {
    Proc owner;
    std::string key;  // the one that a rank asked for
    Millis timeout;
    DataCompletion done;
  };

  Modex(DaemonLink& link, Namespaces& namespaces, const Fences& fences, Agenda& agenda)
      : link_(link), namespaces_(namespaces), fences_(fences), agenda_(agenda) {}

  // From libpmix's thread.
  void post(Request request);
  void serve(const wire::Wanted& wanted);

 private:
  void fetch(const Request& request);
  std::string snapshot_key(const Request& request);
  void finish(const Request& request, pmix_status_t status, Bytes data = {});
  void put_snapshot(const wire::Wanted& wanted, const Bytes& snapshot);

  DaemonLink& link_;
  Namespaces& namespaces_;
  const Fences& fences_;
  Agenda& agenda_;
  std::mutex mutex_;
  std::set<void*> under_way_;  // by libpmix's context
  std::size_t history_ = 0;
  std::map<Proc, std::uint32_t> fetches_;  // since the last fence
};

}  // namespace convene::pmix
