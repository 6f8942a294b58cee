#include "client/lib/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include "client/lib/failure.h"

namespace convene::client {
namespace {

constexpr Millis kConnectPatience = 60000;

}  // namespace

wire::IdentReply Channel::open(const std::string& path, const wire::Ident& ident) {
  Fd socket = connect_patiently(path, kConnectPatience);
  if (!socket) {
    const int number = errno;
    refuse(number == EMFILE || number == ENFILE ? Status::system : Status::unreachable,
           "cannot connect to the daemon at {}: {}", path, describe_errno(number));
  }
  FrameConnection connection(std::move(socket), limits::kRankFrame);
  connection.send(ident, 0, ident.rank);
  wire::IdentReply reply{.status = Status::unreachable};
  try {
    // A refusal has the same `status` and `message`.
    if (const auto frame = connection.receive(kConnectPatience)) {
      reply = frame->as<wire::IdentReply>();
    } else {
      reply.message = fmt::format("the daemon at {} does not answer", path);
    }
  } catch (const Error& error) {
    refuse(Status::protocol, "{} is not a daemon's socket: {}", path, error.what());
  }
  if (reply.status != Status::ok) throw Failure(reply.status, reply.message);
  connection_.emplace(std::move(connection));
  rank_ = ident.rank;
  return reply;
}

std::uint32_t Channel::enlist(const CallPtr& call) {
  while (++last_tag_ == 0 || !pending_.try_emplace(last_tag_, call).second) {
  }
  return last_tag_;
}

bool Channel::await(Lock& lock, const Call& call, const Deadline& deadline) {
  while (!call.done) {
    const bool last_try = deadline.passed();
    make_progress(lock, deadline);
    if (last_try) break;
  }
  return call.done;
}

bool Channel::flush(Lock& lock, const Deadline& deadline) {
  while (connection_ && !ended_ && connection_->unsent() > 0) {
    if (deadline.passed()) return false;
    make_progress(lock, deadline);
  }
  return true;
}

void Channel::make_progress(Lock& lock, const Deadline& deadline) {
  const int timeout = deadline.remaining();
  if (has_reader_ && connection_->unsent() == 0) {
    if (timeout < 0) return reader_done_.wait(lock);
    reader_done_.wait_for(lock, std::chrono::milliseconds(timeout));
    return;
  }
  // The reader may not be watching for room to write, so a writer polls beside it.
  const bool reads = !std::exchange(has_reader_, true);
  pollfd wanted{connection_->fd(), connection_->poll_events(), 0};
  lock.unlock();
  poll(&wanted, 1, timeout);
  lock.lock();
  connection_->write_some();
  if (!reads) return;
  has_reader_ = false;
  reader_done_.notify_all();
  if ((wanted.revents & POLLNVAL) != 0) {
    end(Status::unreachable, "the program has closed the descriptor of its daemon's socket");
  } else if ((wanted.revents & ~POLLOUT) != 0) {
    read_replies();
  }
}

void Channel::read_replies() {
  try {
    connection_->read_some();
    while (const auto frame = connection_->next_frame()) dispatch(*frame);
    if (connection_->closed()) end(Status::unreachable, "the daemon has closed the connection");
  } catch (const Error& error) {
    end(Status::protocol, fmt::format("the daemon sent a malformed frame: {}", error.what()));
  } catch (const std::bad_alloc&) {
    end(Status::system, "out of memory");
  }
}

void Channel::dispatch(const wire::Frame& frame) {
  const bool is_refusal = frame.header.kind == wire::kRefusalKind;
  const auto found = pending_.find(frame.header.tag);
  if (found == pending_.end() && !is_refusal) return;  // an event from a newer daemon
  const auto reply = frame.as<wire::Reply>();
  if (is_refusal) return end(reply.status, reply.message);
  Call& call = *found->second;
  Fd segment = reply.segment_size != 0 ? connection_->take_descriptor() : Fd();
  if (call.on_reply) call.on_reply(call, reply, std::move(segment));
  finish(call, reply.status, reply.message);
  pending_.erase(found);
}

void Channel::finish(Call& call, Status status, std::string message) {
  call.done = true;
  call.status = status;
  call.message = std::move(message);
  if (call.watched) readiness_.add_unseen();
}

int Channel::poll_descriptor() {
  return readiness_.fd(connection_ && !ended_ ? connection_->fd() : -1);
}

void Channel::watch(Call& call) {
  call.watched = true;
  if (call.done) readiness_.add_unseen();
}

void Channel::unwatch(Call& call) {
  if (std::exchange(call.watched, false) && call.done) readiness_.remove_unseen();
}

void Channel::fail_pending(Status status, const std::string& message) {
  for (const auto& [tag, call] : pending_) finish(*call, status, message);
  pending_.clear();
}

void Channel::end(Status status, const std::string& message) {
  if (ended_) return;
  ended_ = {.status = status, .message = message};
  fail_pending(status, message);
  if (!connection_) return;
  // Not closed, because another thread may be polling it; this wakes that thread.
  readiness_.forget_socket(connection_->fd());
  shutdown(connection_->fd(), SHUT_RDWR);
}

void Channel::disown() {
  readiness_.close();
  connection_.reset();
  has_reader_ = false;
  // Its waiters were the parent's threads, for which the destructor would wait.
  std::construct_at(&reader_done_);
  fail_pending(Status::invalid, "the request belongs to the parent process");
}

}  // namespace convene::client
