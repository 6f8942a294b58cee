#include "daemon/core/root/shipments.h"

#include "common/base/error.h"

namespace convene::core {

void Shipments::on_upload(const wire::FromClient& request) {
  const std::uint64_t id = wire::decode<wire::ShipUpload>(request.payload).shipment.id;
  if (id == 0) fail("a shipment needs an id");
  const auto [entry, is_new] = uploaders_.try_emplace(request.client, id);
  if (entry->second != id) fail("a connection can upload only one shipment");
  if (is_new) hold(id);
  context_.effects.orders.emplace_back(
      ToShipper{{{wire::FromClient::kKind}, Bytes(wire::encode(request))}});
}

void Shipments::on_client_gone(wire::ClientId client) {
  if (const auto entry = uploaders_.extract(client)) release(entry.mapped());
}

void Shipments::hold(std::uint64_t id) {
  if (id != 0) holds_.insert(id);
}

void Shipments::release(std::uint64_t id) {
  if (holds_.extract(id) && !holds_.contains(id)) context_.send(kRootHost, wire::ShipRelease{id});
}

}  // namespace convene::core
