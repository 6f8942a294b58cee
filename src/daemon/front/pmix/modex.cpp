#include "daemon/front/pmix/modex.h"

#include "common/base/error.h"

namespace convene::pmix {

// libpmix repeats the requests that wait on a job when that job is registered.
void Modex::post(Request request) {
  const std::lock_guard lock(mutex_);
  if (!under_way_.insert(request.done.context).second) return;
  agenda_.post([this, request = std::move(request)] {
    namespaces_.require({request.owner.job}, [this, request](pmix_status_t status) {
      if (status != PMIX_SUCCESS) return finish(request, status);
      fetch(request);
    });
  });
}

void Modex::fetch(const Request& request) {
  const auto [job, rank] = request.owner;
  if (rank == PMIX_RANK_WILDCARD) return finish(request, PMIX_SUCCESS);  // it is registered now
  if (rank >= namespaces_.map_of(job).placement.size()) return finish(request, PMIX_ERR_NOT_FOUND);
  const Rank asker = link_.any_rank();
  const auto on_reply = [this, request, asker](const wire::Reply& reply, Fd) {
    // The rank whose name was borrowed has left meanwhile.
    if (reply.failed() && asker != link_.any_rank()) return fetch(request);
    const bool is_blank = !reply.failed() && reply.value.empty();
    finish(request, is_blank ? PMIX_ERR_NOT_FOUND : to_pmix(reply.status), reply.value);
  };
  link_.request(asker, wire::Get{job, rank, snapshot_key(request), request.timeout}, on_reply);
}

// Daemons cache by key. Hosts that have passed the same fences and ask the same question share one
// snapshot; asking again, or after another fence, takes a new one.
std::string Modex::snapshot_key(const Request& request) {
  if (std::exchange(history_, fences_.history()) != fences_.history()) fetches_.clear();
  return fmt::format("{}{:x}.{}.{:x}", wire::Wanted::kKeyPrefix, history_,
                     fetches_[request.owner]++, std::hash<std::string>()(request.key));
}

void Modex::finish(const Request& request, pmix_status_t status, Bytes data) {
  {
    const std::lock_guard lock(mutex_);
    under_way_.erase(request.done.context);
  }
  request.done(status, std::move(data));
}

void Modex::serve(const wire::Wanted& wanted) {
  using Context = std::pair<Modex*, wire::Wanted>;
  const auto on_committed = [](pmix_status_t status, char* data, std::size_t size, void* opaque) {
    const std::unique_ptr<Context> context(static_cast<Context*>(opaque));
    const Bytes snapshot = status == PMIX_SUCCESS ? Bytes::copy_of({data, size}) : Bytes();
    context->first->agenda_.post([modex = context->first, asked = context->second, snapshot] {
      modex->put_snapshot(asked, snapshot);
    });
  };
  const pmix_proc_t owner = make_proc(namespaces_.name_of(link_.identity().job), wanted.rank);
  check(PMIx_server_dmodex_request(&owner, on_committed, new Context(this, wanted)),
        "fetch a rank's data");
}

void Modex::put_snapshot(const wire::Wanted& wanted, const Bytes& snapshot) {
  link_.request(wanted.rank, wire::Put{{{.key = wanted.key, .value = snapshot}}},
                [rank = wanted.rank](const wire::Reply& reply, Fd) {
                  // Those who asked would wait for ever.
                  if (reply.status == Status::limit) {
                    fail("cannot pass on the data of rank {}: {}", rank, reply.message);
                  }
                });
}

}  // namespace convene::pmix
