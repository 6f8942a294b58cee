// Gets the CPUs and GPUs for a job's ranks on this host. The jobs of one tree ask one at a time, in
// the order in which they arrived, each knowing what the others hold. That order is the same on
// every host, so two jobs never wait for each other.
#pragma once

#include <list>

#include "common/wire/binding.h"
#include "daemon/exec/subprocess.h"

namespace convene::exec {

// Runs convene-topo, the only program that loads hwloc. The result's error also covers a program
// that failed.
std::unique_ptr<Subprocess> ask_topology(io::Loop& loop, Children& children,
                                         const wire::BindRequest& request,
                                         std::function<void(wire::BindResult)> on_done);

// One job's turn to bind, and then its hold on what it got. Destroy it when the ranks have exited.
class Binder {
 public:
  // `request` has the job's policy, environment and claim path. `on_done` is never called before
  // this returns, and may destroy the binder.
  Binder(io::Loop& loop, Children& children, wire::BindRequest request, const RankSet& ranks,
         std::function<void(wire::BindResult)> on_done);
  Binder(const Binder&) = delete;
  ~Binder();

 private:
  static void advance_queue();
  void ask();
  void on_answer(wire::BindResult result);

  static inline std::list<Binder*> all_;  // a daemon serves one tree

  io::Loop& loop_;
  Children& children_;
  wire::BindRequest request_;
  std::function<void(wire::BindResult)> on_done_;  // empty once it has been called
  io::Timer turn_;
  std::unique_ptr<Subprocess> helper_;
  bool is_outdated_ = false;  // a job has ended since the helper was asked
  wire::Claim claim_;
};

}  // namespace convene::exec
