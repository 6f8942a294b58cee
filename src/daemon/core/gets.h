#pragma once

#include "daemon/core/context.h"

namespace convene::core {

// Answers gets from what this host holds, and otherwise parks them. For a rank on another host,
// one Fetch at a time brings all that it has put since the last.
class Gets {
 public:
  explicit Gets(Context& context) : context_(context) {}

  // The answer, if it is known here.
  std::optional<wire::Reply> look_up(JobNumber asking, Proc target, std::string_view key) const;
  void park(WaitId id);
  // Call when a rank of this host has put something or exited.
  void on_change(Proc owner);
  void on_fetch(const wire::Frame& frame);
  void on_fetched(const wire::Fetched& fetched);
  // Call when hosts are lost, since they may have taken requests with them.
  void fetch_again();
  void forget(JobNumber job);

  bool is_idle() const { return fetching_.empty() && parked_fetches_.empty(); }

 private:
  bool is_here(Proc owner) const;
  Status outlook_of(Proc owner) const;
  std::vector<WaitId> settle_known(Proc target, JobNumber asking);
  void fail(const std::vector<WaitId>& ids, Proc target, Status outlook);
  void fetch(JobNumber asking, Proc target, const std::string& key);
  bool serve(HostIndex host, const wire::Fetch& request);

  Context& context_;
  std::map<std::pair<JobNumber, Proc>, std::string> fetching_;  // with one key that is wanted
  std::map<Proc, std::map<std::pair<HostIndex, JobNumber>, wire::Fetch>> parked_fetches_;
};

}  // namespace convene::core
