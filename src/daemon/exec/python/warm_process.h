// One Python process that has imported some modules, and forks ranks. Its own code is in
// daemon/preimport.
//
// It starts as a rank would, but with a socket as its PMI descriptor. There it writes one line:
// "ready", or why it is of no use. Each request then comes as a byte with six descriptors: a file
// of fields, a socket for the reply, and the rank's four. The reply is a line too: "stale",
// "unfit REASON", or "pid PID" from the new rank, which then waits for a byte before it goes on.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "common/base/ids.h"
#include "common/os/system.h"
#include "daemon/exec/process.h"

namespace convene::exec::python {

// One rank, as it would be started the ordinary way.
struct RankOrder {
  const Command& command;
  const Instance& instance;
  JobNumber job;  // 0 on a spare
  bool is_restart;
  std::function<bool()> is_cancelled;
  std::function<bool()> is_interrupted;  // cancelled with no restart to follow, as by Ctrl-C
};

// All of this blocks, and any of the threads of Children may call it. An Error says why the rank
// must be started the ordinary way.
class WarmProcess {
 public:
  // Makes `folder`, and removes it in the end.
  WarmProcess(Starter& starter, const RankOrder& order, const std::vector<std::string>& modules,
              std::string folder);
  WarmProcess(const WarmProcess&) = delete;
  ~WarmProcess();

  // Waits for the import. False if the order is cancelled first.
  bool await_import(const RankOrder& order);
  // Gives 0 if the order is cancelled, and nothing if this process is out of date or has died.
  std::optional<pid_t> fork(const RankOrder& order);

 private:
  struct Stream {
    Fd reader;
    std::string text;
  };

  void start(Starter& starter, const RankOrder& order);
  void kill();
  void stop_import();
  void await_news() const;
  void read_streams();
  std::string find_verdict();
  Fd send_request(const RankOrder& order);

  const std::string folder_;
  const Millis patience_;
  const Deadline deadline_;
  pid_t pid_ = 0;
  Fd control_;

  std::mutex mutex_;
  std::array<Stream, 2> streams_;  // what the import has printed
  std::string verdict_;            // empty while it imports
};

}  // namespace convene::exec::python
