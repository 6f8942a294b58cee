#include "daemon/core/links.h"

#include "common/wire/ship_messages.h"
#include "common/wire/stack_messages.h"

namespace convene::core {
namespace {

// Long enough for a short job to end without any.
constexpr Millis kAckDelay = 500;
constexpr std::size_t kBytesPerAck = 512 * limits::kKiB;
// One silent host holds back the acknowledgements of busy ones that have sent it anything.
constexpr std::size_t kMostKeptBytes = 256 * limits::kMiB;
constexpr std::size_t kKeptOverhead = 128;

// Each life of a host numbers its frames from a start of its own.
std::uint32_t first_number_of(std::uint32_t life) {
  return life << 24;
}

bool is_kept(wire::Kind kind) {
  return kind != wire::Ack::kKind && kind != wire::FenceReady::kKind &&
         kind != wire::Isolated::kKind && kind != wire::Gathered::kKind &&
         !wire::is_between_shippers(kind);
}

}  // namespace

Links::Links(TreeShape& shape, Effects& effects, const Millis& now)
    : shape_(shape), effects_(effects), now_(now), last_up_(first_number_of(shape.place().life)) {
  for (const TreeShape::Branch& branch : shape.branches()) links_[branch.child];
  if (shape.is_root()) {
    last_heard_.resize(shape.place().end);
  } else {
    links_[kUp].is_attached = true;
  }
}

bool Links::is_numbered(wire::Kind kind) {
  return is_kept(kind) && kind != wire::FenceDone::kKind && kind != wire::Fetch::kKind &&
         kind != wire::Fetched::kKind;
}

bool Links::receive(HostIndex name, const wire::Frame& frame) {
  const auto found = links_.find(name);
  if (found == links_.end()) return false;
  Link& link = found->second;
  if (frame.is<wire::Ack>()) {
    on_ack(link, frame.as<wire::Ack>().count);
    return false;
  }
  if (!is_kept(frame.header.kind)) return true;
  ++link.received;
  link.unacknowledged_bytes += frame.size();
  handling_ = name;
  if (!is_repeat(name, frame)) return true;
  handled();
  return false;
}

void Links::handled() {
  if (handling_ != kNoLink) acknowledge(std::exchange(handling_, kNoLink), false);
}

bool Links::is_repeat(HostIndex link, const wire::Frame& frame) {
  const wire::Header& header = frame.header;
  if (!is_numbered(header.kind)) return false;
  if (link == kUp) {
    // A host gets only some of the root's frames, and the numbers wrap, so compare only when
    // needed.
    if (may_get_repeats_ && last_down_ &&
        static_cast<std::int32_t>(header.sender - *last_down_) <= 0)
      return true;
    may_get_repeats_ = false;
    last_down_ = header.sender;
    return false;
  }
  if (!shape_.is_root()) return false;
  if (header.sender >= last_heard_.size() || header.tag != last_heard_[header.sender] + 1)
    return true;
  ++last_heard_[header.sender];
  return false;
}

void Links::expect(const HostSet& hosts, std::uint32_t life) {
  for (const HostIndex host : hosts) {
    if (host >= last_heard_.size()) last_heard_.resize(host + 1);
    last_heard_[host] = first_number_of(life);
  }
}

void Links::send_to_root(wire::Frame frame) {
  frame.header.tag = ++last_up_;
  send_up(std::move(frame));
}

void Links::send_toward(wire::Frame frame) {
  const HostIndex host = frame.header.tag;
  if (const TreeShape::Branch* branch = shape_.branch_of(host))
    return send(branch->child, {std::move(frame)});
  if (!shape_.covers(host)) send_up(std::move(frame));
}

void Links::send_down(const wire::Frame& frame, const HostSet& audience) {
  for (const TreeShape::Branch& branch : shape_.branches()) {
    HostSet part = audience.intersection(branch.hosts());
    if (!part.empty()) send(branch.child, {frame, std::move(part)});
  }
}

void Links::send_unkept(HostIndex link, wire::Frame frame) {
  if (links_.at(link).is_attached) transmit(link, {std::move(frame)});
}

void Links::send(HostIndex name, Kept kept) {
  if (shape_.is_root() && is_numbered(kept.frame.header.kind)) {
    kept.frame.header.sender = *(last_down_ = last_down_.value_or(0) + 1);
  }
  // Nothing outlives the root, so it has no need to hold anything back. An answer to the parent
  // holds back nothing either, or each end could wait for the other's acknowledgement.
  if (handling_ != kNoLink && !shape_.is_root() && (handling_ != kUp || name != kUp)) {
    kept.cause_link = handling_;
    kept.cause_count = links_.at(handling_).received;
  }
  Link& link = links_.at(name);
  if (link.is_attached) transmit(name, kept);
  keep(link, std::move(kept));
  for (; link.is_attached && link.kept_bytes > kMostKeptBytes && link.kept.size() > 1;
       ++link.forgotten)
    release_oldest(link);
}

void Links::keep(Link& link, Kept kept) {
  if (kept.cause_link != kNoLink) ++links_.at(kept.cause_link).held[kept.cause_count];
  link.kept_bytes += kept.frame.size() + kKeptOverhead;
  link.kept.push_back(std::move(kept));
}

void Links::transmit(HostIndex link, const Kept& kept) {
  Send& send = effects_.sends.emplace_back(Send{link == kUp ? shape_.parent() : link, kept.frame});
  if (!kept.audience.empty()) send.frame.header.tag = link;
}

void Links::on_ack(Link& link, std::uint64_t count) {
  while (link.released < count && !link.kept.empty()) release_oldest(link);
  link.forgotten = std::min(link.forgotten, link.released - std::min(link.released, count));
}

void Links::release_oldest(Link& link) {
  const Kept kept = std::move(link.kept.front());
  link.kept.pop_front();
  link.kept_bytes -= kept.frame.size() + kKeptOverhead;
  ++link.released;
  release(kept);
}

void Links::release(const Kept& kept) {
  if (kept.cause_link == kNoLink) return;
  auto& held = links_.at(kept.cause_link).held;
  if (--held.at(kept.cause_count) == 0) held.erase(kept.cause_count);
  acknowledge(kept.cause_link, false);
}

void Links::acknowledge(HostIndex name, bool is_due) {
  const auto found = links_.find(name);
  if (found == links_.end()) return;
  Link& link = found->second;
  std::uint64_t count = link.held.empty() ? link.received : link.held.begin()->first - 1;
  if (name == handling_) count = std::min(count, link.received - 1);
  if (count <= link.acknowledged) return;
  if (!is_due && link.unacknowledged_bytes < kBytesPerAck)
    return acks_due_.set(name, now_ + kAckDelay);
  link.acknowledged = count;
  link.unacknowledged_bytes = 0;
  send_unkept(name, {{wire::Ack::kKind}, Bytes(wire::encode(wire::Ack{count}))});
}

void Links::on_deadline() {
  while (const auto link = acks_due_.take_due(now_)) acknowledge(*link, true);
}

void Links::attach(HostIndex name) {
  std::erase_if(effects_.sends, [&](const Send& send) {
    return name == kUp ? send.hop < shape_.self() : send.hop == name;
  });
  Link& link = links_.at(name);
  link.is_attached = true;
  link.released = link.received = link.acknowledged = 0;
  // A repeat is dropped here, yet its first copy may still be on its way to this daemon's
  // neighbours. So nothing on the new connection is acknowledged until those copies have been.
  link.held.clear();
  for (auto& [other_name, other] : links_) {
    for (Kept& kept : other.kept) {
      if (kept.cause_link == name) ++link.held[kept.cause_count = 1];
    }
  }
  may_get_repeats_ = may_get_repeats_ || name == kUp;
  for (const Kept& kept : link.kept) transmit(name, kept);
}

void Links::split_at(HostIndex host) {
  const TreeShape::Branch whole = *shape_.branch_of(host);
  if (whole.child == host) return;
  shape_.split_at(host);
  Link& first = links_.at(whole.child);
  const std::deque<Kept> all = std::exchange(first.kept, {});
  first.kept_bytes = 0;
  for (const TreeShape::Branch part : {TreeShape::Branch{whole.child, host}, {host, whole.end}}) {
    Link& link = links_[part.child];
    for (const Kept& kept : all) {
      const HostSet wanted =
          kept.audience.empty() ? HostSet::only(kept.frame.header.tag) : kept.audience;
      if (wanted.intersects(part.hosts())) keep(link, kept);
    }
  }
  for (const Kept& kept : all) release(kept);
}

void Links::add_leaf(HostIndex host) {
  shape_.add_leaf(host);
  links_[host];
}

void Links::remove(HostIndex child) {
  for (Link& link = links_.at(child); !link.kept.empty();) release_oldest(link);
  links_.erase(child);
  shape_.remove(child);
  std::erase_if(effects_.sends, [&](const Send& send) { return send.hop == child; });
  for (auto& [name, link] : links_) {
    for (Kept& kept : link.kept) {
      if (kept.cause_link == child) kept.cause_link = kNoLink;
    }
  }
}

bool Links::is_idle() const {
  return std::ranges::all_of(links_, [](const auto& entry) { return entry.second.kept.empty(); });
}

}  // namespace convene::core
