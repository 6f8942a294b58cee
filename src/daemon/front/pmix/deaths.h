// What ULFM asks of a launcher. Open MPI does not look for failures itself: it waits for an event
// that names the dead rank, and then fails the operations that need that rank.
//
// libpmix must also stop waiting for a local rank that has died. It strikes the rank from fences
// over the whole job when it sees the connection break, and from those over a list of ranks, such
// as MPI_Comm_disconnect's, when the rank is deregistered. The first must come before the second.
#pragma once

#include "daemon/front/pmix/agenda.h"
#include "daemon/front/pmix/namespaces.h"

namespace convene::pmix {

class Deaths {
 public:
  Deaths(DaemonLink& link, const Namespaces& namespaces, Agenda& agenda);

  // Tells the local ranks, if the dead are of their job or of one that they have met.
  void announce(const wire::DeathNotice& notice);
  // Throws Error if a rank of this job has died, for a program that is yet to start.
  void check_none_has_died() const;
  std::vector<wire::Members> survivors_of(std::vector<wire::Members> members) const;

 private:
  void announce_local(Rank rank);
  void deregister(Rank rank) const;
  void notify(Proc dead) const;

  DaemonLink& link_;
  const Namespaces& namespaces_;
  Agenda& agenda_;
  std::map<JobNumber, RankSet> dead_;
};

}  // namespace convene::pmix
