#include "daemon/front/pmix/deaths.h"

#include "common/base/error.h"
#include "daemon/front/pmix/interpose.h"

namespace convene::pmix {
namespace {

constexpr Millis kTimeToSeeBreak = 2;

[[noreturn]] void fail_for_want_of(Rank rank) {
  fail("MPI_Init cannot finish without rank {}, which has ended", rank);
}

}  // namespace

Deaths::Deaths(DaemonLink& link, const Namespaces& namespaces, Agenda& agenda)
    : link_(link), namespaces_(namespaces), agenda_(agenda) {
  // The daemon's notice comes later, and a survivor may enter a fence meanwhile.
  if (link.identity().ulfm) on_broken_connection([this](Rank rank) { deregister(rank); });
}

void Deaths::announce(const wire::DeathNotice& notice) {
  if (!namespaces_.knows(notice.job)) return;
  const wire::IdentReply& self = link_.identity();
  const RankSet news = notice.ranks.minus(dead_[notice.job]);
  dead_[notice.job].add(news);
  for (const Rank rank : news) {
    const bool is_local = notice.job == self.job && self.local_ranks.contains(rank);
    is_local ? announce_local(rank) : notify({notice.job, rank});
  }
}

void Deaths::announce_local(Rank rank) {
  if (!link_.has_joined(rank)) fail_for_want_of(rank);
  // A process that the rank has left behind may hold its connection open.
  if (break_connections_of(rank)) {
    return agenda_.post([this, rank] { announce_local(rank); }, kTimeToSeeBreak);
  }
  if (!link_.has_finalized_before(rank)) deregister(rank);
  notify({link_.identity().job, rank});
}

void Deaths::check_none_has_died() const {
  const auto own = dead_.find(link_.identity().job);
  if (own != dead_.end() && !own->second.empty()) fail_for_want_of(own->second.front());
}

// From any thread. Given a callback, libpmix does it once it has finished what it is doing.
void Deaths::deregister(Rank rank) const {
  const pmix_proc_t client = make_proc(namespaces_.name_of(link_.identity().job), rank);
  PMIx_server_deregister_client(
      &client, [](pmix_status_t, void*) {}, nullptr);
}

// Open MPI aborts on a code that it does not expect, and takes each process in the array for dead.
void Deaths::notify(Proc dead) const {
  const pmix_proc_t source = make_proc(namespaces_.name_of(dead.job), dead.rank);
  const auto info = new InfoList;
  const auto array = info->add(PMIX_EVENT_AFFECTED_PROC, &source, PMIX_PROC).array();
  const auto release = [](pmix_status_t, void* list) { delete static_cast<InfoList*>(list); };
  check(PMIx_Notify_event(PMIX_ERR_PROC_TERM_WO_SYNC, &source, PMIX_RANGE_LOCAL, array.data(),
                          array.size(), release, info),
        "tell the ranks of a death");
}

std::vector<wire::Members> Deaths::survivors_of(std::vector<wire::Members> members) const {
  for (auto& [job, ranks] : members) {
    if (dead_.contains(job)) ranks = ranks.minus(dead_.at(job));
  }
  std::erase_if(members, [](const wire::Members& part) { return part.ranks.empty(); });
  return members;
}

}  // namespace convene::pmix
