#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "client/cli/launch/rendezvous_options.h"
#include "client/cli/launch/run_options.h"
#include "client/cli/launch/tree.h"
#include "common/os/frame_connection.h"
#include "common/wire/rendezvous_messages.h"

namespace convene {

// This command as one of several copies. The side program convene-rendezvous does the meeting. The
// copy that leads then launches the job as usual, and the others only wait for its status.
class Rendezvous {
 public:
  // Gives the job's status on every copy. On the one that leads it calls `launch`, with the hosts
  // that have come.
  static int run(const RendezvousOptions& given, RunOptions options,
                 const std::function<int(RunOptions, Rendezvous*)>& launch);

  Rendezvous(const Rendezvous&) = delete;
  ~Rendezvous();

  // Has the other copies start their hosts' daemons for a tree that has just been started.
  void connect(Tree& tree);
  // For the leader's poll(). When it is ready, take the frames: each is a Signalled or a Remark.
  int fd() const { return side_.closed() ? -1 : side_.fd(); }
  std::vector<wire::Frame> take_frames();
  // Whether another copy has just had the same signal, as when a scheduler sends one to them all.
  bool is_echo(int signal, std::uint32_t index);

 private:
  Rendezvous(const wire::rendezvous::Meet& terms, std::pair<Fd, Fd> sockets);
  // Until a Gathered or an Outcome comes.
  wire::Frame await_verdict();
  void announce(const wire::rendezvous::Outcome& outcome);

  struct Signal {
    std::uint32_t index = 0;
    Millis at = 0;
  };

  FrameConnection side_;
  pid_t side_program_ = 0;
  std::map<int, Signal> last_signals_;
};

// Each host's ranks are to have the variables and the directory of that host's copy.
void leave_surroundings_to_hosts(wire::JobSpec& job);

}  // namespace convene
