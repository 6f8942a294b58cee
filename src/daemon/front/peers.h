#pragma once

#include "common/io/listener.h"
#include "common/io/stream.h"
#include "daemon/front/session.h"
#include "daemon/front/turnstile.h"
#include "daemon/front/yielder.h"

namespace convene::front {

class Peers;

// One connection to this daemon from its own host.
class Peer : public Connection {
 public:
  Peer(Peers& table, Fd fd, std::uint32_t serial, io::Stream::Style style);

  core::Node& core() override;
  const core::Node& view() override;
  bool pass_on(const core::Aside& aside) override;
  std::uint64_t id() const override { return std::uint64_t(stream_.fd()) << 32 | serial_; }
  void identify(PeerState state, Proc proc) override;
  void send(Bytes bytes) override;
  void send(std::string_view bytes) override;
  std::shared_ptr<const Fd> file_for(const Bytes& segment) override;
  void send(std::string_view bytes, std::shared_ptr<const Fd> file) override;
  void close(std::string_view why) override;

  int fd() const { return stream_.fd(); }
  PeerState state() const { return state_; }
  Proc proc() const { return proc_; }
  // Of the process that connected, as the kernel tells it; 0 for a descriptor handed to a rank.
  std::int32_t pid() const { return pid_; }
  std::size_t queued() const { return stream_.queued(); }

 private:
  friend class Peers;
  void on_bytes();
  bool on_lull();
  void serve();
  void on_closed();
  bool is_chatty() const;
  void enforce_queue_limit();

  Peers& table_;
  std::uint32_t serial_;
  PeerState state_ = PeerState::awaiting_ident;
  Proc proc_;
  std::int32_t pid_ = 0;
  io::Stream stream_;
  std::optional<io::Timer> ident_deadline_;
  std::unique_ptr<Session> session_;
  std::size_t replies_in_a_row_ = 0;
  std::size_t sends_ = 0;
  std::size_t sends_since_empty_ = 0;
  std::weak_ptr<const Fd> last_file_;
};

// The daemon's connections, by descriptor: a rank may hold several, and closing one ends nothing.
class Peers {
 public:
  Peers(io::Loop& loop, core::Access core, core::Listener on_aside, const std::string& socket_path);

  // A connection that this daemon inherited, with what has been read from it.
  void adopt(Fd fd, std::string_view received);
  void add_pmi(Proc rank, Fd fd);

  void respond(const std::vector<core::Response>& responses);
  void deliver(const wire::ToClient& message);
  void tell_proxy(const core::Want& want);
  void send_heartbeats(Millis dead_after);
  void read_pmi_now(Proc rank);
  void hang_up(JobNumber job);
  bool clients_are_flushed() const;

  // By descriptor, with gaps.
  const std::vector<std::shared_ptr<Peer>>& all() const { return by_fd_; }

 private:
  friend class Peer;
  Peer& add(Fd fd, io::Stream::Style style = io::Stream::Style::bulk);
  void on_connection(Fd fd);
  void on_shortage(int error);
  void remove(Peer& peer);
  void on_proxy_ready(Peer& proxy);
  std::shared_ptr<const Fd> sealed_file(const Bytes& segment);

  io::Loop& loop_;
  core::Access core_;
  const core::Node& view_;
  core::Listener on_aside_;
  Turnstile turnstile_;
  Yielder yielder_;
  std::optional<io::Listener> listener_;
  std::vector<std::shared_ptr<Peer>> by_fd_;
  std::uint32_t last_serial_ = 0;
  std::map<std::uint32_t, Peer*> clients_;  // by serial
  std::map<Proc, Peer*> special_;           // each rank's PMI connection, and each job's proxy
  std::map<JobNumber, std::set<std::pair<Rank, std::string>>> wants_before_proxy_;
  // The segment that the present batch of responses shares.
  const char* sealed_segment_ = nullptr;
  std::shared_ptr<const Fd> sealed_file_;
};

}  // namespace convene::front
