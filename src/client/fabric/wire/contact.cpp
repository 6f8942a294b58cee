#include "client/fabric/wire/contact.h"

#include <algorithm>

#include "client/fabric/wire/frame.h"

namespace convene::fabric {
namespace {

// 2 for an address on one of our networks, 1 for one that needs a router, 0 for one that would
// lead back here, such as the loopback or a container bridge that every host numbers alike.
int merit(const Interface& theirs, const Contact& from, bool same_host) {
  if (same_host) return theirs.is_loopback() ? 2 : 1;
  int best = 1;
  for (const Interface& ours : from.transports.tcp) {
    if (ours.address == theirs.address) return 0;
    if (((ours.address ^ theirs.address) & ours.mask) == 0) best = 2;
  }
  return theirs.is_loopback() ? 0 : best;
}

}  // namespace

std::string Contact::encode() const {
  Writer writer;
  writer.u32(kWireVersion).text(host).u32(transports.shared_memory).u32(transports.rdma);
  writer.u32(static_cast<uint32_t>(transports.tcp.size()));
  for (const Interface& interface : transports.tcp) {
    writer.u32(interface.address).u32(interface.mask);
  }
  writer.u32(static_cast<uint32_t>(workers.size()));
  for (const Worker& worker : workers) writer.text(worker.address).u32(worker.port);
  return std::string(writer.view());
}

Contact Contact::decode(std::string_view bytes) {
  Reader reader(bytes);
  if (reader.u32() != kWireVersion) {
    throw Failure(CONVENE_ERR_PROTOCOL, "it uses another version of libconvene-fabric");
  }
  Contact contact{std::string(reader.text()), {reader.u32() != 0, reader.u32() != 0}};
  for (uint32_t count = reader.u32(); count > 0; --count) {
    contact.transports.tcp.push_back({.address = reader.u32(), .mask = reader.u32()});
  }
  for (uint32_t count = reader.u32(); count > 0; --count) {
    contact.workers.push_back({std::string(reader.text()), static_cast<uint16_t>(reader.u32())});
  }
  if (contact.workers.empty()) throw Failure(CONVENE_ERR_PROTOCOL, "its address lists no worker");
  return contact;
}

std::optional<SocketAddress> socket_route(const Contact& from, const Contact& to, uint16_t port) {
  const Transports &ours = from.transports, &theirs = to.transports;
  const bool same_host = from.host == to.host;
  if ((same_host && ours.shared_memory && theirs.shared_memory) || (ours.rdma && theirs.rdma) ||
      ours.tcp.empty() || theirs.tcp.empty() || port == 0) {
    return std::nullopt;
  }
  const auto best = std::max_element(theirs.tcp.begin(), theirs.tcp.end(), [&](auto& a, auto& b) {
    return merit(a, from, same_host) < merit(b, from, same_host);
  });
  // With no better address, the two host names are one machine's.
  if (merit(*best, from, same_host) == 0 && ours.shared_memory && theirs.shared_memory) {
    return std::nullopt;
  }
  return SocketAddress(*best, port);
}

}  // namespace convene::fabric
