#include "daemon/front/pmix/daemon_link.h"

#include "common/base/error.h"

namespace convene::pmix {
namespace {

constexpr Millis kConnectPatience = 30'000;

Fd connect_to_daemon(const std::string& path) {
  Fd socket = connect_patiently(path, kConnectPatience);
  if (!socket) fail_errno("cannot connect to the daemon at " + path);
  return socket;
}

}  // namespace

DaemonLink::DaemonLink(const std::string& socket_path, const std::string& job_id)
    : connection_(connect_to_daemon(socket_path)) {
  connection_.send(wire::Ident{.role = wire::Role::proxy, .job = job_id});
  const std::optional<wire::Frame> frame = connection_.receive();
  if (!frame) throw Closed();
  identity_ = frame->as<wire::IdentReply>();
  if (identity_.status != Status::ok) fail("the daemon refused: {}", identity_.message);
}

void DaemonLink::join(Rank rank) {
  joined_.add(rank);
  connected_.add(rank);
  request(rank, wire::Join{});
  write();
}

void DaemonLink::leave(Rank rank) {
  connected_.remove(rank);
  finalized_.add(rank);
}

std::uint32_t DaemonLink::expect(OnReply on_reply) {
  while (++last_tag_ == 0 || expected_.contains(last_tag_)) {
  }
  expected_.emplace(last_tag_, std::move(on_reply));
  return last_tag_;
}

void DaemonLink::await_replies() {
  connection_.flush();
  while (!expected_.empty()) {
    const std::optional<wire::Frame> frame = connection_.receive();
    if (!frame) throw Closed();
    dispatch(*frame);
  }
}

void DaemonLink::give_up(std::string reason) {
  connection_.send(wire::GiveUp{std::move(reason)}, 0, any_rank());
  while (connection_.receive()) {
  }
  throw Closed();
}

void DaemonLink::read() {
  connection_.read_some();
  while (const std::optional<wire::Frame> frame = connection_.next_frame()) dispatch(*frame);
  if (connection_.closed()) throw Closed();
}

void DaemonLink::dispatch(const wire::Frame& frame) {
  if (frame.is<wire::Wanted>()) return on_wanted_(frame.as<wire::Wanted>());
  if (frame.is<wire::DeathNotice>()) {
    const auto notice = frame.as<wire::DeathNotice>();
    if (notice.job == identity_.job) connected_ = connected_.minus(notice.ranks);
    return on_deaths_(notice);
  }
  const auto reply = frame.as<wire::Reply>();
  if (frame.header.kind == wire::kRefusalKind) fail("the daemon refused: {}", reply.message);
  Fd segment = reply.segment_size > 0 ? connection_.take_descriptor() : Fd();
  const auto waiter = expected_.extract(frame.header.tag);
  if (waiter && waiter.mapped()) waiter.mapped()(reply, std::move(segment));
}

}  // namespace convene::pmix
