#pragma once

#include "daemon/exec/subprocess.h"

namespace convene::exec {

// One job's PMIx server on this host. Until a rank connects it is only a listening socket, so
// other jobs pay nothing; then convene-pmix takes the socket over.
class PmixHost {
 public:
  struct Hooks {
    std::function<std::vector<std::string>()> environment;
    std::function<void(std::string problem)> on_failure;
  };

  PmixHost(io::Loop& loop, Children& children, std::string directory, Hooks hooks);
  ~PmixHost();

  std::uint16_t port() const { return port_; }
  // For a program that is known to use PMIx, so that its ranks need not wait for the server. They
  // attach to a shared store before they connect, so with one they must not start until it is
  // ready. False if there is no port, or if a connection has started the server already.
  bool start_early(bool with_shared_store);
  void on_ready();
  // Call once the server has been told to leave. Calls back when it has, at once if there is none.
  void await_exit(io::Callback on_exit);

 private:
  void start(bool with_shared_store);
  void on_exit(const Subprocess::Outcome& outcome);
  void give_up(std::string problem);
  void look_for_a_rank(const std::string& problem);

  [[maybe_unused]] io::Loop& loop_;  // without libpmix
  [[maybe_unused]] Children& children_;
  std::string directory_;
  Hooks hooks_;
  Fd listener_;
  std::uint16_t port_ = 0;
  std::optional<io::Watch> first_connection_;
  std::unique_ptr<Subprocess> server_;
  bool has_directory_ = false;
  bool is_ready_ = false;
  bool is_awaited_ = false;
  std::optional<io::Watch> later_connections_;
  Fd unserved_;
  io::Timer patience_;
  io::Callback on_exit_;
};

}  // namespace convene::exec
