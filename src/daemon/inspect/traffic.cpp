#include "daemon/inspect/traffic.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "common/base/text.h"
#include "daemon/inspect/processes.h"

namespace convene::inspect {
namespace {

// Queues keep their counters at the start of a segment, so the first pages are enough.
constexpr std::size_t kPagesOfSegment = 256;
constexpr std::size_t kPagesOfProcess = 2048;
constexpr std::size_t kPagesSearched = 1 << 16;

void note_socket(const nlmsghdr* message, std::uint16_t store_port, SocketBytes& bytes) {
  const auto* socket = static_cast<const inet_diag_msg*>(NLMSG_DATA(message));
  const auto is_service = [&](std::uint16_t port) {
    return ntohs(port) < IPPORT_RESERVED || ntohs(port) == store_port;
  };
  Transferred& counts = bytes[socket->idiag_inode];
  std::uint64_t& count = is_service(socket->id.idiag_sport) || is_service(socket->id.idiag_dport)
                             ? counts.to_services
                             : counts.to_ranks;
  auto left = static_cast<int>(message->nlmsg_len - NLMSG_LENGTH(sizeof *socket));
  for (const auto* field = reinterpret_cast<const rtattr*>(socket + 1); RTA_OK(field, left);
       field = RTA_NEXT(field, left)) {
    if (field->rta_type != INET_DIAG_INFO) continue;
    tcp_info info{};
    memcpy(&info, RTA_DATA(field), std::min<std::size_t>(RTA_PAYLOAD(field), sizeof info));
    count = info.tcpi_bytes_received + info.tcpi_bytes_acked;
  }
}

void note_sockets(std::uint8_t family, std::uint16_t store_port, SocketBytes& bytes) {
  constexpr std::uint32_t kEstablished = 1 << 1;
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 wanted;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
            {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, kEstablished}};
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof request, 0) < 0) return;
  alignas(nlmsghdr) char buffer[32 * 1024];
  for (ssize_t size = 0; (size = recv(kernel.get(), buffer, sizeof buffer, 0)) > 0;) {
    auto left = static_cast<std::size_t>(size);
    for (const auto* message = reinterpret_cast<nlmsghdr*>(buffer); NLMSG_OK(message, left);
         message = NLMSG_NEXT(message, left)) {
      if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      note_socket(message, store_port, bytes);
    }
  }
}

std::uint64_t count_rdma_bytes() {
  const std::string cards = "/sys/class/infiniband/";
  std::uint64_t words = 0;
  for (const std::string& card : list_directory(cards)) {
    for (const std::string& port : list_directory(cards + card + "/ports")) {
      const auto text =
          read_file(fmt::format("{}{}/ports/{}/counters/port_rcv_data", cards, card, port));
      words += parse_number<std::uint64_t>(trim(text.value_or(""))).value_or(0);
    }
  }
  return 4 * words;
}

// Never a device's registers, since reading those can have effects. The record of --watch counts
// even fruitless calls.
bool is_shared_segment(std::string_view mapping) {
  const std::string_view path = mapping.substr(std::min(mapping.find('/'), mapping.size()));
  return mapping.find(" rw-s ") != std::string_view::npos &&
         !base_name(path).starts_with("watch-") &&
         (path.starts_with("/dev/shm/") || path.starts_with("/SYSV") ||
          path.starts_with("/memfd:") || path.starts_with("/dev/zero"));
}

// Only of the pages that the process has touched, since reading any other would allocate it.
template <class IsWanted>
std::uint64_t hash_mappings(pid_t process, const AddressSpace& space, std::size_t pages_of_each,
                            IsWanted is_wanted) {
  const auto page = static_cast<Address>(sysconf(_SC_PAGESIZE));
  const Fd pagemap(open(fmt::format("/proc/{}/pagemap", process).c_str(), O_RDONLY | O_CLOEXEC));
  const std::string maps = read_file(fmt::format("/proc/{}/maps", process)).value_or("");
  std::uint64_t hash = 0;
  std::size_t pages = 0;
  for (const std::string_view mapping : split(maps, '\n')) {
    if (mapping.empty() || !is_wanted(mapping)) continue;
    char* dash = nullptr;
    const Address start = strtoull(mapping.data(), &dash, 16);
    std::vector<std::uint64_t> entries(
        std::min<Address>((strtoull(dash + 1, nullptr, 16) - start) / page, kPagesSearched));
    if (pread(pagemap.get(), entries.data(), 8 * entries.size(),
              static_cast<off_t>(start / page * 8)) < 0)
      continue;
    const std::size_t limit = std::min(pages + pages_of_each, kPagesOfProcess);
    for (std::size_t i = 0; i < entries.size() && pages < limit; ++i) {
      const bool is_present = entries[i] >> 63 != 0;
      if (!is_present) continue;
      hash = 31 * hash + std::hash<std::string>()(space.read(start + i * page, page));
      ++pages;
    }
  }
  return hash;
}

}  // namespace

SocketBytes count_socket_bytes(std::uint16_t store_port) {
  SocketBytes bytes;
  for (const std::uint8_t family : {AF_INET, AF_INET6}) note_sockets(family, store_port, bytes);
  return bytes;
}

// Those that start as zero are in a mapping without a name, just after the others.
std::uint64_t hash_globals(pid_t process, const AddressSpace& space) {
  const std::string executable = read_link(fmt::format("/proc/{}/exe", process));
  bool is_after_executable = false;
  return hash_mappings(process, space, kPagesOfProcess, [&](std::string_view mapping) {
    const bool is_own = mapping.ends_with(executable);
    const bool is_zeroed = std::exchange(is_after_executable, is_own) && mapping.ends_with(' ');
    return (is_own || is_zeroed) && mapping.find(" rw-p ") != std::string_view::npos;
  });
}

Traffic measure_traffic(pid_t process, const AddressSpace& space, const SocketBytes& sockets) {
  Traffic traffic{.shared_memory_hash =
                      hash_mappings(process, space, kPagesOfSegment, is_shared_segment)};
  const std::string directory = fmt::format("/proc/{}/fd/", process);
  bool uses_rdma = false;
  for (const std::string& number : list_directory(directory)) {
    const std::string name = read_link(directory + number);
    uses_rdma |= name.starts_with("/dev/infiniband/");
    if (!name.starts_with("socket:[")) continue;
    const auto found = sockets.find(strtoull(&name[8], nullptr, 10));
    if (found == sockets.end()) continue;
    traffic.sockets.to_ranks += found->second.to_ranks;
    traffic.sockets.to_services += found->second.to_services;
  }
  if (uses_rdma) traffic.rdma_bytes = count_rdma_bytes();
  return traffic;
}

}  // namespace convene::inspect
