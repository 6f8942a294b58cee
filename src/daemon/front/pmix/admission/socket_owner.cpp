#include "daemon/front/pmix/admission/socket_owner.h"

#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdio>

#include "common/os/fd.h"

namespace convene::pmix {
namespace {

struct Ends {
  sockaddr_in peer{};
  sockaddr_in ours{};
};

std::optional<Ends> ends_of(int socket) {
  Ends ends;
  socklen_t size = sizeof(sockaddr_in);
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&ends.peer), &size) != 0 ||
      getsockname(socket, reinterpret_cast<sockaddr*>(&ends.ours), &size) != 0) {
    return std::nullopt;
  }
  return ends;
}

std::optional<inet_diag_msg> diagnose_peer(const Ends& ends) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{};
  request.header = {
      .nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
  request.body = {.sdiag_family = AF_INET,
                  .sdiag_protocol = IPPROTO_TCP,
                  .idiag_states = ~0U,
                  .id = {.idiag_sport = ends.peer.sin_port,
                         .idiag_dport = ends.ours.sin_port,
                         .idiag_src = {ends.peer.sin_addr.s_addr},
                         .idiag_dst = {ends.ours.sin_addr.s_addr},
                         .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  const Fd kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0 ||
      recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  return reply.body;
}

std::string as_in_proc(const sockaddr_in& address) {
  return fmt::format("{:08X}:{:04X}", address.sin_addr.s_addr, ntohs(address.sin_port));
}

struct PeerSocket {
  uid_t user;
  unsigned long inode;
};

std::optional<PeerSocket> find_in_proc(int socket) {
  const std::optional<Ends> ends = ends_of(socket);
  const std::optional<std::string> table = read_file("/proc/net/tcp");
  if (!ends || !table) return std::nullopt;
  const std::string row = fmt::format(": {} {} {:02X} ", as_in_proc(ends->peer),
                                      as_in_proc(ends->ours), int{TCP_ESTABLISHED});
  const std::size_t start = table->find(row);
  PeerSocket peer{};
  // The queues, the timer and the retransmissions come before the user, and a timeout after it.
  if (start == std::string::npos ||
      std::sscanf(table->c_str() + start + row.size(), "%*s %*s %*s %u %*s %lu", &peer.user,
                  &peer.inode) != 2) {
    return std::nullopt;
  }
  return peer;
}

std::optional<PeerSocket> find_peer(int socket) {
  const std::optional<Ends> ends = ends_of(socket);
  if (!ends) return std::nullopt;
  const std::optional<inet_diag_msg> peer = diagnose_peer(*ends);
  if (!peer) return find_in_proc(socket);
  // A closed socket is shown as root's.
  if (peer->idiag_state != TCP_ESTABLISHED) return std::nullopt;
  return PeerSocket{peer->idiag_uid, peer->idiag_inode};
}

}  // namespace

std::optional<uid_t> owner_of_peer(int socket) {
  const std::optional<PeerSocket> peer = find_peer(socket);
  return peer ? std::optional(peer->user) : std::nullopt;
}

std::optional<uid_t> owner_of_peer_by_proc(int socket) {
  const std::optional<PeerSocket> peer = find_in_proc(socket);
  return peer ? std::optional(peer->user) : std::nullopt;
}

std::optional<ino_t> inode_of_peer(int socket) {
  const std::optional<PeerSocket> peer = find_peer(socket);
  return peer ? std::optional<ino_t>(peer->inode) : std::nullopt;
}

}  // namespace convene::pmix
