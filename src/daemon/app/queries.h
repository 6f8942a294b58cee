#pragma once

#include "common/wire/inspect_messages.h"
#include "daemon/app/tunnels.h"

namespace convene::app {

class Daemon;

// Answers the questions that commands put to each host. An answer may take time, but never holds
// up the loop.
class Queries {
 public:
  explicit Queries(Daemon& daemon) : daemon_(daemon) {}

  void answer(const wire::Query& query);

 private:
  void reply(const wire::Query& query, Bytes body, std::string error = {});
  bool has_room();
  void answer_bind(const wire::Query& query);
  void answer_keys(const wire::Query& query);
  void answer_peers(const wire::Query& query);
  void answer_ranks(const wire::Query& query);
  void answer_stacks(const wire::Query& query);
  void report_stacks(const wire::Query& query, wire::StacksReport report);
  Bytes ranks_known_to_core(JobNumber number);
  void inspect(const wire::Query& query, const Bytes& input, Millis timeout,
               std::function<void(exec::Subprocess::Outcome)> on_done);

  Daemon& daemon_;
  std::vector<std::unique_ptr<exec::Subprocess>> subprocesses_;
  Tunnels tunnels_{daemon_};
  std::map<JobNumber, std::vector<wire::RankMarks>>
      marks_;  // from each job's last look for a stall
};

}  // namespace convene::app
