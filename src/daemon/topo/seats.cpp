#include "daemon/topo/seats.h"

#include <algorithm>

namespace convene::topo {

Seats::Seats(std::vector<CpuSet> seats, const CpuSet& busy) : cpus_(std::move(seats)) {
  for (const CpuSet& seat : cpus_) {
    costs_.push_back(seat.intersects(busy) ? kUsedByAnotherJob : kFree);
  }
}

Seats::Offer Seats::best_offer(const std::vector<CpuSet>& areas, std::uint32_t count) const {
  Offer best;
  for (const CpuSet& area : areas) {
    Offer offer = offer_in(area, count);
    if (offer.cost < best.cost) best = std::move(offer);
    if (best.cost == kFree) break;
  }
  return best;
}

Seats::Offer Seats::offer_in(const CpuSet& area, std::uint32_t count) const {
  Offer offer;
  for (std::size_t seat = 0; seat < cpus_.size(); ++seat) {
    if (cpus_[seat].intersects(area)) offer.seats.push_back(seat);
  }
  if (offer.seats.size() < count) return {};
  std::ranges::stable_sort(offer.seats, {}, [&](std::size_t seat) { return costs_[seat]; });
  offer.seats.resize(count);
  offer.cost = costs_[offer.seats.back()];
  return offer;
}

CpuSet Seats::take(const Offer& offer) {
  CpuSet cpus;
  for (const std::size_t seat : offer.seats) {
    cpus.add(cpus_[seat]);
    costs_[seat] += kShared;
  }
  return cpus;
}

}  // namespace convene::topo
