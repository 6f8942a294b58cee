#include "client/cli/tree/control.h"

#include <algorithm>

#include "client/cli/tree/root_daemon.h"
#include "client/display/console.h"
#include "common/base/text.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"
#include "common/os/this_process.h"

namespace convene {
namespace {

constexpr Millis kClosePatience = 5000;
constexpr Millis kFrozenPatience = 500;  // by then its warden has killed a daemon that is frozen

bool has_passed(Millis deadline) {
  return deadline != kForever && monotonic_millis() >= deadline;
}

Fd connect_to_daemon(const std::string& run_directory) {
  constexpr Millis kPatience = 1000;
  Fd socket = connect_patiently(socket_path_in(run_directory), kPatience);
  if (socket) return socket;
  throw DaemonLost(
      fmt::format("cannot reach the daemon in {}: {}", run_directory, describe_errno(errno)));
}

}  // namespace

Control::Control(const wire::TreeSpec& tree, bool stays)
    : Control(tree, make_socket_pair(), stays) {}

Control::Control(const wire::TreeSpec& tree, std::pair<Fd, Fd> sockets, bool stays)
    : Control(std::move(sockets.first), "") {
  if (stays && ends_its_container) {
    fail(
        "as process 1, convene cannot leave daemons running: the container ends when it exits\n"
        "run the job without --detach, or start this in a container that stays up");
  }
  daemon_ = start_root_daemon(sockets.second, stays);
  dead_after_ = tree.dead_after;
  send(tree);
}

Control::Control(const std::string& run_directory)
    : Control(connect_to_daemon(run_directory), "") {}

Control::Control(Fd connection, std::string host, bool is_introduced)
    : connection_(std::move(connection)), host_(std::move(host)) {
  if (!is_introduced) connection_.queue(wire::Ident{wire::kControlVersion, wire::Role::control});
}

Control::~Control() {
  flush();
  close_tree();
}

void Control::wait(std::span<pollfd> others, Millis deadline) {
  flush();
  std::vector<pollfd> all(others.begin(), others.end());
  all.push_back({connection_.fd(), connection_.poll_events(), 0});
  const Millis start = monotonic_millis();
  const Millis tick = wire::Heartbeat::interval(dead_after_);
  const Millis pause = std::max<Millis>(earlier(deadline, start + tick) - start, 0);
  if (poll(all.data(), all.size(), static_cast<int>(pause)) < 0 && errno != EINTR) {
    fail_errno("cannot wait for the daemon");
  }
  std::copy_n(all.begin(), others.size(), others.begin());
  if ((all.back().revents & ~POLLOUT) != 0) return read_some();
  // Only the time that was asked for counts, so that time spent stopped is not silence.
  silence_ += std::min(monotonic_millis() - start, pause);
  const Millis limit = earlier(dead_after_, silence_limit_);
  if (silence_ >= limit) lose_daemon(fmt::format("it has been silent for {}", seconds_text(limit)));
}

void Control::read_some() {
  if (connection_.read_some()) silence_ = 0;
  const std::size_t before = received_.size();
  while (auto frame = connection_.next_frame()) accept(std::move(*frame));
  // What it said last is taken first. The next wait finds the end again.
  if (connection_.closed() && received_.size() == before) lose_daemon("it ended unexpectedly");
}

void Control::accept(wire::Frame frame) {
  if (frame.is<wire::Ident>()) {
    ident_ = frame.as<wire::IdentReply>();
    if (ident_.status == Status::protocol ||
        (ident_.status == Status::ok && ident_.version != wire::kControlVersion)) {
      throw OtherVersion(
          "its daemons are of another version of convene; use that version's commands for it");
    }
    if (ident_.status != Status::ok) fail("the daemon refused: {}", ident_.message);
  } else if (frame.header.kind == wire::kRefusalKind) {
    const auto refusal = frame.as<wire::Reply>();
    fail("{}{}", refusal.status == Status::system ? "" : "the daemon refused: ", refusal.message);
  } else if (frame.is<wire::Heartbeat>()) {
    const Millis dead_after = frame.as<wire::Heartbeat>().dead_after;
    if (dead_after > 0) dead_after_ = dead_after;
  } else if (frame.is<wire::Bootstrap>()) {
    const std::string line = std::string(trim(frame.as<wire::Bootstrap>().line)) + '\n';
    bootstrap_taker_ ? bootstrap_taker_(line) : print(line);
  } else {
    received_.push_back(std::move(frame));
  }
}

void Control::lose_daemon(std::string_view how) {
  lost_ = true;
  throw DaemonLost(fmt::format("lost the daemon on {}: {}",
                               host_.empty() ? host_name() : printable(host_), how));
}

std::optional<wire::Frame> Control::next() {
  if (received_.empty()) return std::nullopt;
  wire::Frame frame = std::move(received_.front());
  received_.pop_front();
  return frame;
}

std::optional<wire::Frame> Control::receive(Millis deadline) {
  while (received_.empty()) {
    wait({}, deadline);
    if (has_passed(deadline)) break;
  }
  return next();
}

std::optional<wire::Frame> Control::await_reply(std::uint32_t tag, Millis deadline) {
  for (std::size_t seen = 0;; wait({}, deadline)) {
    for (; seen < received_.size(); ++seen) {
      if (received_[seen].header.tag != tag) continue;
      wire::Frame reply = std::move(received_[seen]);
      received_.erase(received_.begin() + static_cast<std::ptrdiff_t>(seen));
      return reply;
    }
    if (has_passed(deadline)) return std::nullopt;
  }
}

std::vector<wire::Answer> Control::ask(wire::Query query, const RankSet& expected,
                                       Millis deadline) {
  query.ticket = last_tag_ + 1;
  send(query);
  std::vector<wire::Answer> answers;
  RankSet missing = expected;
  while (!missing.empty() && !has_passed(deadline)) {
    wait({}, deadline);
    std::erase_if(received_, [&](const wire::Frame& frame) {
      if (!frame.is<wire::Answer>()) return false;
      auto answer = frame.as<wire::Answer>();
      if (answer.ticket == query.ticket) {
        missing.remove(answer.host);
        answers.push_back(std::move(answer));
      }
      return true;
    });
  }
  std::sort(answers.begin(), answers.end(),
            [](const wire::Answer& a, const wire::Answer& b) { return a.host < b.host; });
  return answers;
}

wire::TreeState Control::await_tree() {
  auto state = await_reply(kTreeSpecTag, kForever)->as<wire::TreeState>();
  if (state.cause.is_failure()) throw Error(state.cause.text());
  return state;
}

void Control::flush_within(Millis patience) {
  const Millis deadline = monotonic_millis() + patience;
  for (flush(); unsent() > 0 && monotonic_millis() < deadline; flush()) wait({}, deadline);
}

void Control::close_tree() noexcept {
  if (daemon_ == 0) return;
  bool closed = false;
  try {
    closed = !lost_ && await_reply(send(wire::Close{}), monotonic_millis() + kClosePatience);
  } catch (const std::exception&) {
    closed = has_hung_up();  // it has gone, which is what was asked
  }
  reap_root_daemon(std::exchange(daemon_, 0), closed ? kClosePatience : kFrozenPatience);
}

}  // namespace convene
