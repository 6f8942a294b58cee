#pragma once

#include "common/io/listener.h"
#include "daemon/front/death_watch.h"
#include "daemon/front/peer.h"
#include "daemon/front/yielder.h"

namespace convene::front {

// The daemon's connections, by descriptor: a rank may hold several, and closing one ends nothing.
class Peers {
 public:
  Peers(io::Loop& loop, core::Access core, core::Listener on_front_event,
        const std::string& socket_path);

  // A connection that this daemon inherited, with what has been read from it.
  wire::ClientId adopt(Fd fd, std::string_view received);
  // A control connection to a process that this daemon starts, which can be written to at once.
  void add_client(Fd fd, std::uint32_t serial);
  bool has_client(std::uint32_t serial) const { return clients_.contains(serial); }
  // For when the socket has been removed.
  void listen(const std::string& socket_path);
  void add_pmi(Proc rank, Fd fd);

  void respond(const std::vector<core::Response>& responses);
  void deliver(const wire::ToClient& message);
  void tell_proxy(const core::Want& want);
  void on_died(const wire::Died& news);
  // Call after the core has been fed, since it may have learnt of a death.
  void answer_death_watchers();
  void send_heartbeats(Millis dead_after);
  void read_pmi_now(Proc rank);
  void hang_up(JobNumber job);
  bool clients_are_flushed() const;

  // By descriptor, with gaps.
  const std::vector<std::shared_ptr<Peer>>& all() const { return by_fd_; }

 private:
  friend class Peer;
  Peer& add(Fd fd, std::uint32_t serial, bool is_pmi = false);
  void on_connection(Fd fd);
  void on_shortage(int error);
  void remove(Peer& peer);
  void on_proxy_ready(Peer& proxy);
  std::shared_ptr<const Fd> sealed_file(const Bytes& segment);

  io::Loop& loop_;
  core::Access core_;
  const core::Node& view_;
  core::Listener on_front_event_;
  DeathWatch death_watch_{view_};
  Yielder yielder_;
  std::optional<io::Listener> listener_;
  std::vector<std::shared_ptr<Peer>> by_fd_;
  std::uint32_t last_serial_ = 0;
  std::map<std::uint32_t, Peer*> clients_;  // by serial
  std::map<Proc, Peer*> by_proc_;  // each rank's PMI connection; at kNoRank, each job's proxy
  std::map<JobNumber, std::set<std::pair<Rank, std::string>>> wants_before_proxy_;
  // The segment that the present batch of responses shares.
  const char* sealed_segment_ = nullptr;
  std::shared_ptr<const Fd> sealed_file_;
};

}  // namespace convene::front
