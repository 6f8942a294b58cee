#pragma once

#include "daemon/app/departure.h"
#include "daemon/app/own_signals.h"
#include "daemon/app/recorder_process.h"
#include "daemon/app/slurm_clock.h"
#include "daemon/exec/job_runner.h"
#include "daemon/exec/mpi/recent_linkages.h"
#include "daemon/exec/python/warm_runs.h"
#include "daemon/exec/run_directory.h"
#include "daemon/exec/shipper.h"
#include "daemon/exec/warden.h"
#include "daemon/front/peers.h"
#include "daemon/net/tree.h"

namespace convene::app {

class Queries;

// The wiring: it feeds the core from the tree, the peers and the processes, and carries out the
// core's effects on them.
class Daemon {
 public:
  Daemon(io::Loop& loop, exec::Children& children, exec::Warden& warden,
         net::Membership membership);
  ~Daemon();

  // The root's first connection, and what has been read from it.
  void adopt_launcher(Fd connection, std::string_view received);
  void run();

  // Sets the core's time, and sees to its effects before the loop next waits.
  core::Node& core();
  io::Loop& loop() { return loop_; }
  exec::Children& children() { return children_; }
  const front::Peers& peers() const { return peers_; }
  const net::Tree& tree() const { return tree_; }
  const exec::HostFacts& host() const { return host_; }
  // Null unless the job has processes here.
  exec::JobRunner* runner_of(JobNumber job);

 private:
  void carry_out_effects();
  void carry_out(const core::StartRanks& order);
  void carry_out(const core::Want& order) { peers_.tell_proxy(order); }
  void carry_out(const wire::SignalRanks& order) { slurm_signals_.on_order(order); }
  void carry_out(const wire::Input& order);
  void carry_out(const wire::OutputTaken& order);
  void carry_out(const wire::Prepare& order);
  void carry_out(const wire::Query& order);
  void carry_out(const wire::Forget& order);
  void carry_out(const wire::ToClient& order);
  void carry_out(const core::StartDaemons& order) { tree_.start_again(order); }
  void carry_out(const core::DropChild& order) { tree_.drop(order.child); }
  void carry_out(const core::ToShipper& order) { shipper_.pass(order.frame); }
  void carry_out(const wire::Isolated& order);
  void carry_out(const wire::Shutdown& order);
  void carry_out(const wire::Leave&) { departure_.begin(); }
  void carry_out(const wire::WarmUp& order) { warm_runs_.warm_up(order.spec); }
  void carry_out(const wire::CoolDown& order) { warm_runs_.cool_down(order.run); }
  void carry_out(const wire::Died& news) { peers_.on_died(news); }

  void on_job_finished(JobNumber job);
  void on_reached(const std::string& address);
  void on_parent_lost(const std::string& why, bool has_root_gone);
  void update_warden();
  void restore_run_directory();
  void beat();
  Departure::Holdup holdup();

  io::Loop& loop_;
  exec::Children& children_;
  exec::Warden& warden_;
  std::shared_ptr<wire::TreeSpec> spec_;
  exec::HostFacts host_;
  exec::RunDirectory run_directory_;
  core::Node node_;
  io::Timer effects_due_;
  io::Timer core_deadline_;
  Millis core_deadline_at_ = core::kNever;
  io::Timer heartbeat_;
  std::optional<SlurmClock> slurm_clock_;  // on the root
  Departure departure_;
  SlurmSignals slurm_signals_;
  OwnSignals own_signals_;
  front::Peers peers_;
  RecorderProcess recorder_;
  exec::Shipper shipper_;
  exec::MasterPorts master_ports_;
  exec::RecentLinkages recent_linkages_;
  exec::python::WarmRuns warm_runs_{services_};
  exec::Services services_;
  std::map<JobNumber, std::shared_ptr<exec::JobRunner>> runners_;
  std::vector<JobNumber> awaiting_address_;
  net::Tree tree_;
  std::unique_ptr<Queries> queries_;
};

}  // namespace convene::app
