#include "daemon/exec/torch/store.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/os/network.h"
#include "daemon/front/pmix/admission/socket_owner.h"

namespace convene::exec::torch {
namespace {

constexpr std::size_t kMostMiB = 1024;
// A rank opens one more connection for each process group, with some back ends.
constexpr std::size_t kClientsPerRank = 256;

}  // namespace

Store::Store(io::Loop& loop, Fd listener, std::uint32_t ranks, Complain complain)
    : loop_(loop),
      most_clients_(kClientsPerRank * ranks),
      complain_(std::move(complain)),
      table_([this](ClientId id, std::string_view bytes) { send(id, bytes); }),
      listener_(
          loop, std::move(listener), [this](Fd socket) { on_connection(std::move(socket)); },
          [this](int error) { this->complain("cannot accept a rank: " + describe_errno(error)); }) {
  for (Interface& interface : list_interfaces())
    own_addresses_.insert(std::move(interface.address));
}

// The kernel can tell only for this host, and is asked only about IPv4. Root may be a container.
bool Store::is_another_user(int socket) const {
  const std::string peer = peer_address(socket);
  const bool is_here = peer.starts_with("127.") || own_addresses_.contains(peer);
  if (!is_here || peer.find(':') != std::string::npos) return false;
  const std::optional<uid_t> owner = pmix::owner_of_peer(socket);
  return !owner || (*owner != geteuid() && *owner != 0);
}

void Store::on_connection(Fd socket) {
  if (is_another_user(socket.get())) return;
  if (clients_.size() >= most_clients_) {
    return complain(fmt::format("it has {} connections, which is the limit", most_clients_));
  }
  const int yes = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  const ClientId id = ++last_client_;
  clients_[id].stream = std::make_shared<io::Stream>(
      loop_, std::move(socket),
      io::Stream::Handlers{.on_bytes = [this, id](wire::Inbox& inbox) { on_bytes(id, inbox); },
                           .on_closed = [this, id](int) { drop(id); },
                           .on_written = [this, id] { count_buffers(clients_.at(id)); }});
}

void Store::on_bytes(ClientId id, wire::Inbox& inbox) {
  Client& client = clients_.at(id);
  const auto check_room = [&] {
    count_buffers(client);
    if (client.has_overflowed || is_full()) fail("it would hold more than {} MiB", kMostMiB);
  };
  try {
    check_room();
    while (const std::optional<Request> request = client.parser.parse(inbox.bytes().view())) {
      client.is_known = true;
      table_.serve(id, *request);
      inbox.consume(request->size);
      check_room();
    }
  } catch (const Error& error) {
    if (client.is_known) complain(error.what());
    drop(id);
  }
}

// One byte always goes, since it may be what ends another client's wait.
void Store::send(ClientId id, std::string_view bytes) {
  Client& client = clients_.at(id);
  client.has_overflowed |= bytes.size() > 1 && is_full();
  if (client.has_overflowed || bytes.empty()) return;
  client.stream->send(bytes);
  count_buffers(client);
}

void Store::count_buffers(Client& client) {
  const std::size_t now = client.stream->inbox().size() + client.stream->queued();
  buffered_ += now - std::exchange(client.buffered, now);
}

bool Store::is_full() const {
  return table_.size() + buffered_ > kMostMiB * limits::kMiB;
}

void Store::drop(ClientId id) {
  auto entry = clients_.extract(id);
  table_.stop_waiting(id);
  buffered_ -= entry.mapped().buffered;
  entry.mapped().stream->close();
  loop_.discard(std::move(entry.mapped().stream));
}

void Store::complain(const std::string& problem) {
  if (complain_) std::exchange(complain_, nullptr)(problem);
}

}  // namespace convene::exec::torch
