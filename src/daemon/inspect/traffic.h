// Signs that a process exchanges messages.
//
// A rank that spins in one MPI call and one that makes the same call a million times a second have
// the same stack. But messages leave traces: in shared memory between the ranks of a host, and in
// the counters of sockets and RDMA ports.
#pragma once

#include "daemon/inspect/address_space.h"

namespace convene::inspect {

// The bytes that have crossed TCP connections.
struct Transferred {
  std::uint64_t to_ranks = 0;
  std::uint64_t to_services = 0;  // on a well-known port, where a few may be only a heartbeat
};
// For each connection of this host, by the inode of its socket.
using SocketBytes = std::map<std::uint64_t, Transferred>;
// PyTorch's store is such a service too: it is polled even by a rank that hangs.
SocketBytes count_socket_bytes(std::uint16_t store_port);

struct Traffic {
  Transferred sockets;
  std::uint64_t rdma_bytes = 0;  // of the whole host, if the process uses RDMA at all
  std::uint64_t shared_memory_hash = 0;
};

// Of the variables of its executable that are neither on a stack nor on the heap.
std::uint64_t hash_globals(pid_t process, const AddressSpace& space);
Traffic measure_traffic(pid_t process, const AddressSpace& space, const SocketBytes& sockets);

}  // namespace convene::inspect
