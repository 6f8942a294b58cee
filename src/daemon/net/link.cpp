#include "daemon/net/link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/base/error.h"
#include "common/wire/control_messages.h"

namespace convene::net {
namespace {

constexpr std::size_t kQueueLimit = 2 * limits::kTreeFrame;
constexpr int kTcpRtoMaxMs = 44;  // since Linux 6.15

void set_tcp_option(int socket, int option, int value) {
  setsockopt(socket, IPPROTO_TCP, option, &value, sizeof value);
}

}  // namespace

Link::Link(io::Loop& loop, Fd socket, Cipher::Side side, const std::string& secret,
           Handlers handlers)
    : cipher_(side, secret),
      handlers_(std::move(handlers)),
      stream_(loop, std::move(socket),
              {[this](wire::Inbox& received) { on_bytes(received); },
               [this](int error) { on_stream_closed(error); }}),
      seal_soon_(loop, [this] { seal(); }),
      deliver_soon_(loop, [this] { deliver_frames(); }) {
  set_tcp_option(fd(), TCP_NODELAY, 1);
  if (side == Cipher::Side::child) stream_.send(std::string_view(cipher_.greeting()));
}

void Link::hand_over(Handlers handlers) {
  next_handlers_ = std::move(handlers);
  holding_ = false;
  deliver_soon_.soon();
}

void Link::on_bytes(wire::Inbox& received) {
  silent_beats_ = 0;
  try {
    if (!is_established()) {
      stream_.send(std::string_view(cipher_.shake_hands(received)));
      if (!is_established()) return;
      if (handlers_.on_established) handlers_.on_established();
    }
    cipher_.open(received, plain_);
  } catch (const Cipher::OtherVersion& error) {
    if (cipher_.side() == Cipher::Side::parent)
      stream_.send(Cipher::kMagic);  // so that it can say so too
    return end(error.what());
  } catch (const Cipher::OtherSecret& error) {
    if (!handlers_.on_other_secret) return end(error.what());
    if (cipher_.side() == Cipher::Side::parent)
      stream_.send(std::string_view(Cipher::empty_greeting()));
    handlers_.on_other_secret();
    return end(error.what());
  } catch (const Error& error) {
    return end(error.what());
  }
  deliver_frames();
}

void Link::on_stream_closed(int error) {
  deliver_frames();
  if (is_closed_) return;  // by the handler of one of those
  const bool is_plain_end = error == 0 || error == ECONNRESET || error == EPIPE;
  handlers_.on_closed(is_plain_end ? "the connection was closed" : describe_errno(error));
}

void Link::deliver_frames() try {
  for (;;) {
    if (next_handlers_) handlers_ = *std::exchange(next_handlers_, std::nullopt);
    if (holding_ || is_closed_) return;
    const auto frame = wire::parse_frame(plain_.bytes(), limits::kTreeFrame);
    if (!frame) return;
    plain_.consume(frame->size());
    if (!frame->is<wire::Heartbeat>()) handlers_.on_frame(*frame);
  }
} catch (const Error& error) {
  end(error.what());
}

void Link::send(const wire::Frame& frame) {
  if (!stream_.is_open()) return;
  wire::Header header = frame.header;
  header.length = static_cast<std::uint32_t>(frame.payload.size());
  unsealed_.append(wire::kHeaderSize, '\0');
  wire::write_header(&unsealed_[unsealed_.size() - wire::kHeaderSize], header);
  unsealed_ += frame.payload.view();
  seal_soon_.soon();
}

void Link::seal() {
  if (queued() > kQueueLimit) return end("it does not read what it is sent");
  stream_.send(Bytes(cipher_.seal(std::exchange(unsealed_, {}))));
}

void Link::close() {
  if (is_established()) stream_.send(Bytes(cipher_.seal(std::exchange(unsealed_, {}))));
  is_closed_ = true;
  seal_soon_.cancel();
  stream_.close();
}

void Link::close_with(const wire::Reply& reason) {
  send(wire::Frame{{wire::kRefusalKind}, Bytes(wire::encode(reason))});
  close();
}

void Link::end(const std::string& why) {
  if (!stream_.is_open()) return;
  unsealed_.clear();
  close();
  if (next_handlers_) handlers_ = *std::exchange(next_handlers_, std::nullopt);
  handlers_.on_closed(why);
}

void Link::outlast_cuts_of(Millis dead_after) {
  set_tcp_option(fd(), TCP_THIN_LINEAR_TIMEOUTS, 1);
  set_tcp_option(fd(), kTcpRtoMaxMs, 1000);
  set_tcp_option(fd(), TCP_USER_TIMEOUT,
                 static_cast<int>(std::min<Millis>(2 * dead_after + 60000, INT32_MAX)));
}

std::uint32_t Link::beat(Millis dead_after) {
  if (queued() == 0) send(wire::Heartbeat{dead_after});
  return silent_beats_++;
}

void dismiss(io::Loop& loop, std::shared_ptr<Link> link) {
  if (!link) return;
  link->close();
  loop.discard(std::move(link));
}

}  // namespace convene::net
