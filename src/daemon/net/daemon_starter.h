// How the tree gets its daemons started. Each way is one file that implements this interface, with
// a row in common/wire/launchers.h and one in daemon_starter.cpp.
#pragma once

#include <functional>
#include <memory>

#include "common/wire/control_messages.h"
#include "daemon/core/tree_shape.h"
#include "daemon/exec/children.h"
#include "daemon/net/bootstrap.h"

namespace convene::net {

class DaemonStarter {
 public:
  // What a starter may ask of its tree. Any of the `on_` calls may come back to cancel().
  struct Context {
    io::Loop& loop;
    exec::Children& processes;
    const wire::TreeSpec& spec;
    const core::TreeShape& shape;
    // For the root's index, one that serves any daemon which can say its own name.
    std::function<Bootstrap(HostIndex)> bootstrap_for;
    // Whether the host is a child of this daemon that has not yet joined.
    std::function<bool(HostIndex)> is_awaited;
    // Such a child will not come.
    std::function<void(HostIndex, std::string why)> on_failed;
    // What started a child that had joined has ended, and perhaps the child's daemon with it.
    std::function<void(HostIndex, bool has_daemon_ended)> on_detached;
    // The answer of is_running() may have changed.
    io::Callback on_process_ended;

    const std::string& name_of(HostIndex host) const { return spec.hosts[host].name; }
  };

  virtual ~DaemonStarter() = default;

  // Every daemon is told of all the hosts that are to start, and starts those that fall to it.
  virtual void start(const HostSet& hosts) = 0;
  // The new daemon of a host below this one has called.
  virtual void on_called(HostIndex) {}
  // The tree has dropped this child.
  virtual void cancel(HostIndex) {}
  // The tree is closing, so nothing is to be tried again.
  virtual void stop_starting() {}
  virtual void cancel_all() {}
  // Whether a closing tree should still wait for what was started.
  virtual bool is_running(bool /*is_any_host_silent*/) const { return false; }

  // How long a child may take to join, and what to say of one that has taken longer.
  virtual Millis patience(HostIndex host) const = 0;
  virtual std::string explain_delay(HostIndex host) const = 0;
};

// Throws Error if the tree's launcher is unknown.
std::unique_ptr<DaemonStarter> make_daemon_starter(DaemonStarter::Context context);

// The rest is for the starters themselves.

std::unique_ptr<DaemonStarter> make_ssh_starter(DaemonStarter::Context context);
std::unique_ptr<DaemonStarter> make_slurm_starter(DaemonStarter::Context context);
std::unique_ptr<DaemonStarter> make_manual_starter(DaemonStarter::Context context);
std::unique_ptr<DaemonStarter> make_rendezvous_starter(DaemonStarter::Context context);

// `convened --join`, with what must be the same on every host.
std::vector<std::string> join_command();
// `last_words` are those of the program that was to start the daemon, and may be empty.
std::string describe_no_answer(const std::string& host, Millis waited,
                               const std::string& last_words);

}  // namespace convene::net
