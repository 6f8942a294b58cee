#include "daemon/core/waits.h"

namespace convene::core {

WaitId Waits::add(Wait wait, Millis deadline) {
  const WaitId id = ++last_id_;
  by_waiter_[wait.waiter].insert(id);
  if (wait.kind == wire::Get::kKind) by_target_[wait.target].insert(id);
  if (deadline != kNever) deadlines_.set(id, deadline);
  waits_.emplace(id, std::move(wait));
  return id;
}

Wait* Waits::find(WaitId id) {
  const auto found = waits_.find(id);
  return found != waits_.end() ? &found->second : nullptr;
}

std::optional<Wait> Waits::take(WaitId id) {
  auto entry = waits_.extract(id);
  if (!entry) return std::nullopt;
  unlist(by_waiter_, entry.mapped().waiter, id);
  unlist(by_target_, entry.mapped().target, id);
  deadlines_.cancel(id);
  return std::move(entry.mapped());
}

std::size_t Waits::count_of(Proc waiter) const {
  const auto found = by_waiter_.find(waiter);
  return found != by_waiter_.end() ? found->second.size() : 0;
}

std::vector<WaitId> Waits::listed(const Index& index, Proc proc) {
  const auto found = index.find(proc);
  if (found == index.end()) return {};
  return {found->second.begin(), found->second.end()};
}

void Waits::unlist(Index& index, Proc proc, WaitId id) {
  const auto found = index.find(proc);
  if (found != index.end() && found->second.erase(id) > 0 && found->second.empty()) {
    index.erase(found);
  }
}

}  // namespace convene::core
