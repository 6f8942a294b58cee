#pragma once

#include "daemon/front/pmix/agenda.h"
#include "daemon/front/pmix/deaths.h"

namespace convene::pmix {

// libpmix gathers a host's participants itself, and asks for a fence only if there are others.
// The daemon's fence is then entered once for each of them.
//
// That fence fails if a member dies. Under ULFM a plain barrier, such as MPI_Finalize's, is then
// entered again without the dead. Hosts that have heard of different deaths enter different fences,
// but one with a dead member fails in its turn, so all end up in the same.
class Fences {
 public:
  // Called once, with the blobs of all hosts joined.
  using Done = std::function<void(pmix_status_t, Bytes)>;

  struct Request {
    std::vector<Proc> procs;    // a rank may be PMIX_RANK_WILDCARD
    std::optional<Bytes> blob;  // this host's data, if the fence collects
    Millis timeout = kForever;
    bool spares_the_dead = false;
    Done done;
  };

  Fences(DaemonLink& link, Namespaces& namespaces, const Deaths& deaths, Agenda& agenda)
      : link_(link), namespaces_(namespaces), deaths_(deaths), agenda_(agenda) {}

  void start(Request request);
  void on_deaths();
  // The same on two hosts only if they have completed the same fences.
  std::size_t history() const { return history_; }

 private:
  struct Pending;
  using PendingPtr = std::shared_ptr<Pending>;

  std::optional<std::vector<wire::Members>> members_of(const std::vector<Proc>& procs) const;
  void enter(const PendingPtr& fence);
  void on_reply(const PendingPtr& fence, const wire::Reply& reply, const Fd& segment);
  void on_failed(const PendingPtr& fence, Status status);
  bool has_lost_members(const Pending& fence) const;

  DaemonLink& link_;
  Namespaces& namespaces_;
  const Deaths& deaths_;
  Agenda& agenda_;
  std::vector<PendingPtr> awaiting_news_;  // failed, for a death that has not been announced yet
  std::size_t history_ = 0;
};

}  // namespace convene::pmix
