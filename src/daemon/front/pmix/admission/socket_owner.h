// TCP has no SO_PEERCRED, and libpmix believes the user id that a client sends.
#pragma once

#include <sys/types.h>

#include <optional>

namespace convene::pmix {

// The user who owns the other end of an established IPv4 connection within this host, according to
// the kernel. Nothing if that end has closed.
std::optional<uid_t> owner_of_peer(int socket);

// The same answer from /proc/net/tcp, which is far slower: for kernels without socket diagnostics.
std::optional<uid_t> owner_of_peer_by_proc(int socket);

// The number by which /proc/PID/fd shows that other end.
std::optional<ino_t> inode_of_peer(int socket);

}  // namespace convene::pmix
