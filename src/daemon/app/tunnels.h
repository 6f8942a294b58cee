#pragma once

#include <map>

#include "common/io/stream.h"
#include "common/wire/control_messages.h"
#include "common/wire/exec_messages.h"
#include "daemon/exec/subprocess.h"

namespace convene::app {

class Daemon;

// The commands of `convene exec` on this host. Each is run by a convene-inspect, and this only
// carries bytes between that and the client.
class Tunnels {
 public:
  explicit Tunnels(Daemon& daemon) : daemon_(daemon) {}

  // Throws if a tunnel cannot be opened.
  void on_query(const wire::Query& query);

 private:
  struct Tunnel {
    std::shared_ptr<io::Stream> stream;
    std::unique_ptr<exec::Subprocess> server;
  };

  void open(const wire::Query& query, Rank rank);
  void answer(std::uint64_t client, Bytes body, std::string error = {});

  Daemon& daemon_;
  std::map<std::uint64_t, Tunnel> tunnels_;  // by client
};

}  // namespace convene::app
