#include "daemon/front/peers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/os/run_directory.h"

namespace convene::front {
namespace {

constexpr Millis kIdentDeadline = 10000;

// Fails the jobs on this host, because of something that the daemon itself lacks.
void fail_local_jobs(core::Node& node, const std::string& problem) {
  const core::Context& context = node.context();
  for (const auto& [number, job] : context.jobs) {
    if (job.local.empty()) continue;
    node.on_trouble(wire::own_failure(
        fmt::format("convened on {} {}", context.name_of(context.shape.self()), problem), number));
  }
}

}  // namespace

Peers::Peers(io::Loop& loop, core::Access core, core::Listener on_front_event,
             const std::string& socket_path)
    : loop_(loop),
      core_(std::move(core)),
      view_(core_()),
      on_front_event_(std::move(on_front_event)) {
  listen(socket_path);
}

void Peers::listen(const std::string& socket_path) {
  Fd socket = listen_on_unix_socket(socket_path);
  if (!socket) {
    fail("cannot listen on {}: {}; CONVENE_TMPDIR chooses another place", socket_path,
         describe_errno(errno));
  }
  listener_.emplace(
      loop_, std::move(socket), [this](Fd fd) { on_connection(std::move(fd)); },
      [this](int error) { on_shortage(error); });
}

Peer& Peers::add(Fd fd, std::uint32_t serial, bool is_pmi) {
  const auto index = static_cast<std::size_t>(fd.get());
  if (by_fd_.size() <= index) by_fd_.resize(index + 1);
  by_fd_[index] = std::make_shared<Peer>(*this, std::move(fd), serial, is_pmi);
  return *by_fd_[index];
}

void Peers::on_connection(Fd fd) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(fd.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0 ||
      credentials.uid != geteuid()) {
    log(LogLevel::warn, "refused a connection from user {}", credentials.uid);
    const auto refusal = wire::refusal_frame(Status::denied, "this daemon belongs to another user");
    ::send(fd.get(), refusal.data(), refusal.size(), MSG_DONTWAIT);
    return;
  }
  Peer& peer = add(std::move(fd), ++last_serial_);
  peer.pid_ = credentials.pid;
  peer.session_ = make_native_session(peer);
  peer.ident_deadline_.emplace(loop_, [&peer] {
    peer.stream_.read_pending();
    if (peer.state_ != PeerState::awaiting_ident) return;
    constexpr const char* kWhy = "no ident came in time";
    peer.send(Bytes(wire::refusal_frame(Status::timeout, kWhy)));
    peer.close(kWhy);
  });
  peer.ident_deadline_->start(kIdentDeadline);
}

// Connections that have not said who they are go first.
void Peers::on_shortage(int error) {
  bool made_room = false;
  for (const std::shared_ptr<Peer>& peer : std::vector(by_fd_)) {
    if (!peer || peer->state_ != PeerState::awaiting_ident) continue;
    peer->stream_.read_pending();
    if (peer->state_ == PeerState::awaiting_ident) peer->close("descriptors are short");
    made_room = made_room || peer->state_ == PeerState::closed;
  }
  if (!made_room) fail_local_jobs(core_(), "cannot accept a connection: " + describe_errno(error));
}

wire::ClientId Peers::adopt(Fd fd, std::string_view received) {
  set_nonblocking(fd.get());
  const int room_for_output = limits::kMiB;
  setsockopt(fd.get(), SOL_SOCKET, SO_SNDBUF, &room_for_output, sizeof room_for_output);
  Peer& peer = add(std::move(fd), ++last_serial_);
  peer.session_ = make_native_session(peer, /*is_launcher=*/true);
  peer.stream_.inbox().append(received);
  peer.serve();
  return peer.client_id();
}

void Peers::add_client(Fd fd, std::uint32_t serial) {
  set_nonblocking(fd.get());
  Peer& peer = add(std::move(fd), serial);
  peer.session_ = make_native_session(peer);
  peer.stream_.inbox().append(
      wire::frame_of(wire::Ident{wire::kControlVersion, wire::Role::control}));
  peer.serve();
}

void Peers::add_pmi(Proc rank, Fd fd) {
  Peer& peer = add(std::move(fd), ++last_serial_, /*is_pmi=*/true);
  peer.session_ = make_pmi_session(peer, rank);
  peer.identify(PeerState::pmi_unused, rank);
}

void Peers::remove(Peer& peer) {
  death_watch_.cancel(peer.proc_.job, peer.id());
  if (const auto entry = by_proc_.find(peer.proc_);
      entry != by_proc_.end() && entry->second == &peer) {
    by_proc_.erase(entry);
  }
  if (clients_.erase(peer.serial_) > 0) {
    core_().on_client_frame({peer.client_id(), wire::kRefusalKind});
  }
  loop_.discard(std::move(by_fd_[peer.fd()]));
}

void Peers::respond(const std::vector<core::Response>& responses) {
  for (const core::Response& response : responses) {
    const std::size_t fd = response.ticket.peer >> 32;
    Peer* peer = by_fd_[fd].get();
    if (peer != nullptr && peer->id() == response.ticket.peer) {
      peer->session_->on_response(response);
    }
  }
  sealed_segment_ = nullptr;
  sealed_file_.reset();
}

std::shared_ptr<const Fd> Peers::sealed_file(const Bytes& segment) {
  if (std::exchange(sealed_segment_, segment.data()) == segment.data()) return sealed_file_;
  Fd file(memfd_create("convene-fence", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file && write_all(file.get(), segment.view()) &&
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) ==
          0) {
    return sealed_file_ = std::make_shared<const Fd>(std::move(file));
  }
  fail_local_jobs(core_(), "cannot share a fence's data: " + describe_errno(errno));
  return sealed_file_ = nullptr;
}

void Peers::deliver(const wire::ToClient& message) {
  const auto found = clients_.find(wire::serial_of_client(message.client));
  if (found == clients_.end()) return;
  Peer& client = *found->second;
  char header[wire::kHeaderSize];
  wire::write_header(
      header, {message.kind, 0, message.tag, static_cast<std::uint32_t>(message.payload.size())});
  client.send(std::string_view(header, sizeof header));
  client.send(message.payload);
}

void Peers::tell_proxy(const core::Want& want) {
  if (!want.key.starts_with(wire::Wanted::kKeyPrefix)) return;
  if (const auto proxy = by_proc_.find({want.owner.job, kNoRank}); proxy != by_proc_.end()) {
    return proxy->second->send(Bytes(wire::frame_of(wire::Wanted{want.owner.rank, want.key})));
  }
  auto& early = wants_before_proxy_[want.owner.job];
  if (early.size() < limits::kRanks) early.emplace(want.owner.rank, want.key);
}

void Peers::on_proxy_ready(Peer& proxy) {
  const JobNumber job = proxy.proc_.job;
  by_proc_[proxy.proc_] = &proxy;
  for (const auto& [rank, key] : std::exchange(wants_before_proxy_[job], {})) {
    tell_proxy({{job, rank}, key});
  }
  const RankSet dead = death_watch_.dead_of(job);
  if (dead.empty() || !view_.context().jobs.at(job).spec.ulfm) return;
  proxy.send(Bytes(wire::frame_of(wire::DeathNotice{job, dead})));
}

// Every proxy that can use the news gets it, since only it knows which jobs its ranks have met.
void Peers::on_died(const wire::Died& news) {
  death_watch_.add(news.job, news.ranks);
  for (const auto& [number, job] : view_.context().jobs) {
    const auto proxy = by_proc_.find({number, kNoRank});
    if (!job.spec.ulfm || proxy == by_proc_.end()) continue;
    proxy->second->send(Bytes(wire::frame_of(wire::DeathNotice{news.job, news.ranks})));
  }
  answer_death_watchers();
}

void Peers::answer_death_watchers() {
  respond(death_watch_.take_due());
}

void Peers::send_heartbeats(Millis dead_after) {
  const std::string frame = wire::frame_of(wire::Heartbeat{dead_after});
  for (const auto& [serial, client] : clients_) {
    if (client->queued() == 0) client->stream_.send(std::string_view(frame));
  }
}

void Peers::read_pmi_now(Proc rank) {
  const auto found = by_proc_.find(rank);
  if (found != by_proc_.end()) found->second->stream_.read_pending();
}

void Peers::hang_up(JobNumber job) {
  wants_before_proxy_.erase(job);
  death_watch_.forget(job);
  for (const std::shared_ptr<Peer>& peer : by_fd_) {
    if (peer && peer->proc_.job == job) peer->close({});
  }
}

bool Peers::clients_are_flushed() const {
  return std::all_of(clients_.begin(), clients_.end(),
                     [](const auto& entry) { return entry.second->queued() == 0; });
}

}  // namespace convene::front
