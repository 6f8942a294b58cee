#pragma once

#include "daemon/front/pmix/agenda.h"
#include "daemon/front/pmix/namespaces.h"

namespace convene::pmix {

// libpmix gathers a host's participants itself, and asks for a fence only if there are others.
// The daemon's fence is then entered once for each of them.
class Fences {
 public:
  // Called once, with the blobs of all hosts joined.
  using Done = std::function<void(pmix_status_t, Bytes)>;

  struct Request {
    std::vector<Proc> procs;    // a rank may be PMIX_RANK_WILDCARD
    std::optional<Bytes> blob;  // this host's data, if the fence collects
    Millis timeout = kForever;
    Done done;
  };

  Fences(DaemonLink& link, Namespaces& namespaces, Agenda& agenda)
      : link_(link), namespaces_(namespaces), agenda_(agenda) {}

  void start(Request request);
  // The same on two hosts only if they have completed the same fences.
  std::size_t history() const { return history_; }

 private:
  struct Pending;

  std::optional<std::vector<wire::Members>> members_of(const std::vector<Proc>& procs) const;
  void enter(const Request& request, const std::vector<wire::Members>& members);
  void on_reply(Pending& fence, const wire::Reply& reply, const Fd& segment);

  DaemonLink& link_;
  Namespaces& namespaces_;
  Agenda& agenda_;
  std::size_t history_ = 0;
};

}  // namespace convene::pmix
