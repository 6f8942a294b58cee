#pragma once

#include "common/io/stream.h"
#include "daemon/front/background_task.h"
#include "daemon/front/session.h"

namespace convene::front {

class Peers;

// One connection to this daemon from its own host.
class Peer : public Connection {
 public:
  Peer(Peers& table, Fd fd, std::uint32_t serial, bool is_pmi);

  core::Node& core() override;
  const core::Node& view() override;
  bool pass_on(const core::FrontEvent& event) override;
  std::uint64_t id() const override { return std::uint64_t(stream_.fd()) << 32 | serial_; }
  void identify(PeerState state, Proc proc) override;
  void send(Bytes bytes) override;
  void send(std::string_view bytes) override;
  std::shared_ptr<const Fd> file_for(const Bytes& segment) override;
  void send(std::string_view bytes, std::shared_ptr<const Fd> file) override;
  void in_background(std::function<void()> work, std::function<void()> then) override;
  std::optional<wire::Reply> dead_ranks(Proc caller, const core::Ticket& ticket,
                                        std::uint32_t at_least) override;
  void close(std::string_view why) override;

  wire::ClientId client_id() const;
  int fd() const { return stream_.fd(); }
  PeerState state() const { return state_; }
  Proc proc() const { return proc_; }
  // Of the process that connected, as the kernel tells it; 0 for a descriptor handed to a rank.
  std::int32_t pid() const { return pid_; }
  std::size_t queued() const { return stream_.queued(); }

 private:
  friend class Peers;
  std::unique_ptr<io::Stream> make_stream(Fd fd, bool is_pmi);
  bool on_lull();
  void serve();
  bool is_chatty() const;
  void tell_of_wants_once_serving();
  void enforce_queue_limit();

  Peers& table_;
  std::uint32_t serial_;
  PeerState state_ = PeerState::awaiting_ident;
  Proc proc_;
  std::int32_t pid_ = 0;
  std::unique_ptr<io::Stream> owned_stream_;
  io::Stream& stream_ = *owned_stream_;
  std::optional<io::Timer> ident_deadline_;
  std::unique_ptr<Session> session_;
  std::optional<BackgroundTask> task_;
  std::size_t replies_in_a_row_ = 0;  // to requests that needed no waiting
  std::size_t sends_ = 0;
  std::size_t sends_since_empty_ = 0;
  std::weak_ptr<const Fd> last_file_;
  bool hears_of_wants_ = false;
};

}  // namespace convene::front
