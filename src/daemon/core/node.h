#pragma once

#include <utility>

#include "common/wire/own_command.h"
#include "daemon/core/fences.h"
#include "daemon/core/gatherings.h"
#include "daemon/core/gets.h"
#include "daemon/core/healing.h"
#include "daemon/core/hidden_waits.h"

namespace convene::core {

class Root;

// One daemon's core: events in, effects out. It has no sockets, clocks or processes, so the
// simulation drives the very code that ships. Set the time, give it events, take the effects.
class Node {
 public:
  Node(std::string tree_id, std::shared_ptr<wire::TreeSpec> tree, wire::Place place = {},
       Millis epoch = 0);
  Node(const Node&) = delete;
  ~Node();

  void set_time(Millis now) { context_.now = now; }
  Effects take_effects() { return std::exchange(context_.effects, {}); }
  Millis next_deadline() const;
  void on_deadline();

  // The tree.
  // `from` is the neighbour that it came from, or this host.
  void on_frame(HostIndex from, const wire::Frame& frame);
  void on_client_frame(const wire::FromClient& message);
  Healing& healing() { return healing_; }
  // A new connection has been made. Nothing of the old one may be given to the core after this.
  void attach_child(HostIndex child);
  void attach_parent(HostIndex parent);
  void detach_parent() { context_.links.detach(Links::kUp); }
  // Nothing comes from above, for so long that the root may have given this host up.
  void set_isolated(bool is_so) { update_isolation(is_so, is_parent_isolated_); }
  bool is_parent_isolated() const { return is_parent_isolated_; }
  // Ends every job here, without the root.
  void on_cut_off(int signal);
  template <class Message>
  void tell_root(const Message& message) {
    context_.send(kRootHost, message);
  }
  void tell_client(const wire::ToClient& message);
  // For the convene-ship at the other end of a link. The frame is dropped if that is broken.
  void tell_shipper(HostIndex link, const wire::Frame& frame);

  void set_own_command(wire::OwnCommand command) { own_command_ = std::move(command); }

  // The ranks' processes. Every local rank must exit, even one that never started.
  void on_ranks_bound(JobNumber number, std::vector<wire::RankBinding> bindings);
  // The job runs among shipped files, whose folder is this host's own.
  void on_job_moved(JobNumber number, std::string directory, std::vector<wire::Program> programs);
  void on_rank_started(Proc proc, std::int32_t pid);
  void on_all_started(JobNumber number);
  void on_rank_exit(JobNumber number, wire::RankExit exit);
  void on_all_done(JobNumber number, std::string if_nobody_joined = {});
  void on_trouble(wire::Cause cause);
  // This host's part of the answer to a query for stacks.
  void on_stacks(wire::Gathered part) { gatherings_.add(std::move(part)); }

  // The ranks' requests. Each one with a ticket gets exactly one response.
  void join(Proc caller, Front front);
  void finalize(Proc caller, Front front);
  wire::Reply put(Proc caller, const std::vector<wire::Entry>& entries, bool job_wide = false);
  void fence(Proc caller, const Ticket& ticket, wire::Fence request);
  void get(Proc caller, const Ticket& ticket, wire::Get request);
  wire::Reply get_job_wide(Proc caller, std::string_view key) const;
  wire::Reply attribute(Proc caller, const wire::Attribute& request) const;
  wire::Reply dead_ranks(Proc caller) const;
  void abort(Proc caller, const Ticket& ticket, const wire::Abort& request);
  void give_up(Proc caller, const wire::GiveUp& request);
  void describe_job(Proc caller, const Ticket& ticket, const wire::DescribeJob& request);
  // Publish, Lookup, Unpublish and Spawn.
  template <class Request>
  void ask_root(Proc caller, const Ticket& ticket, const Request& request) {
    Wait wait{ticket, caller, Request::kKind};
    if constexpr (std::is_same_v<Request, wire::Lookup>) wait.key = request.name;
    ask(std::move(wait), wire::encode(request));
  }

  const Context& context() const { return context_; }
  const Fences& fences() const { return fences_; }
  const Job* find_job(JobNumber number) { return context_.find_job(number); }
  // Whether it holds nothing of any job.
  bool is_idle() const;

 private:
  void deliver(const wire::Frame& frame);
  Job* pass_down(JobNumber number, const wire::Frame& frame);
  void pass_to_all(const wire::Frame& frame);
  void pass_to_hosts_with_jobs(const wire::Frame& frame);
  void update_isolation(bool itself, bool parent);
  void on_launch(const wire::Frame& frame);
  void on_signal(Job& job, const wire::SignalRanks& order);
  void on_hosts_lost(const HostSet& hosts);
  void on_revive(wire::Frame frame);
  void forget(Job& job);
  void fail_waits_of(Proc waiter, const char* why);
  std::optional<WaitId> begin_wait(Wait wait, Millis timeout = kForever);
  void ask(Wait wait, const std::string& payload);

  Context context_;
  Fences fences_{context_};
  Gets gets_{context_};
  HiddenWaits hidden_waits_{context_};
  Gatherings gatherings_{context_};
  Healing healing_{context_};
  wire::OwnCommand own_command_;
  bool is_itself_isolated_ = false;
  bool is_parent_isolated_ = false;
  std::uint32_t last_life_ = 0;
  std::unique_ptr<Root> root_;  // on the root only
};

}  // namespace convene::core
