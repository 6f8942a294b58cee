#include "daemon/exec/shipper.h"

#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/travel/own_copy.h"

namespace convene::exec {
namespace {

// Unlike a Subprocess it outlives the daemon, so that it can clean up after one that is killed.
StartResult start_shipper(Starter& starter, const std::string& path, const Fd& socket) try {
  Command command{
      .argv = {path}, .env = current_environment(), .directory = "/", .parent_death_signal = 0};
  travel::prepare_side_program(path, command.env);
  return starter.start(command, {{socket.get(), -1, -1, -1}});
} catch (const Error& error) {
  return {0, wire::kOwnFailureStatus, error.what()};
}

}  // namespace

void Shipper::pass(const wire::Frame& frame) {
  if (frame.is<wire::FromClient>()) {
    const auto request = frame.as<wire::FromClient>();
    uploads_[request.client] = request.tag;
  } else if (!stream_ && !frame.is<wire::ShipWant>()) {
    return;  // it concerns files that this host does not hold
  }
  send(frame.header, frame.payload);
}

void Shipper::ask(const wire::ShipUnpack& request, OnAnswer on_answer) {
  askers_[request.job] = std::move(on_answer);
  send({wire::ShipUnpack::kKind}, Bytes(wire::encode(request)));
}

void Shipper::ask(const wire::ShipSurvey& request, OnAnswer on_answer) {
  askers_[request.job] = std::move(on_answer);
  send({wire::ShipSurvey::kKind}, Bytes(wire::encode(request)));
}

void Shipper::send(const wire::Header& header, const Bytes& payload) try {
  if (is_dismissed_) fail("the daemon is stopping");
  if (!stream_) start();
  char bytes[wire::kHeaderSize];
  wire::write_header(bytes,
                     {header.kind, header.sender, 0, static_cast<std::uint32_t>(payload.size())});
  stream_->send(std::string_view(bytes, sizeof bytes));
  stream_->send(payload);
} catch (const Error& error) {
  fail_all(error.what());
}

void Shipper::start() {
  auto [ours, theirs] = make_socket_pair();
  set_nonblocking(ours.get());
  const int room = limits::kMiB;
  for (const int fd : {ours.get(), theirs.get()})
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  children_.submit([this, path = path_of_program("convene-ship"),
                    socket = std::make_shared<Fd>(std::move(theirs))](Starter& starter) {
    const StartResult result = start_shipper(starter, path, *socket);
    return io::Callback([this, result, socket] {
      start_problem_ = result.problem;
      socket->reset();
      const auto on_exit = [this](const Exit&) {
        --processes_;
        on_exit_();
      };
      result.pid != 0 ? children_.watch(result.pid, on_exit) : on_exit({});
    });
  });
  ++processes_;
  stream_ = std::make_shared<io::Stream>(
      loop_, std::move(ours),
      io::Stream::Handlers{[this](wire::Inbox& inbox) { on_bytes(inbox); },
                           [this](int) { on_lost(); }});
  const core::Context& context = core_().context();
  const core::TreeShape& shape = context.shape;
  const wire::ShipSetup setup{context.name_of(shape.self()), shape.is_root(),
                              shape.covers(shape.self() + 1)};
  stream_->send(Bytes(wire::frame_of(setup)));
}

void Shipper::on_bytes(wire::Inbox& inbox) {
  while (const auto frame = wire::parse_frame(inbox.bytes(), limits::kControlFrame)) {
    inbox.consume(frame->size());
    on_frame(*frame);
  }
}

void Shipper::on_frame(const wire::Frame& frame) {
  if (frame.is<wire::ShipAnswer>()) {
    const auto answer = frame.as<wire::ShipAnswer>();
    if (const auto asker = askers_.extract(answer.job)) asker.mapped()(answer);
  } else if (frame.is<wire::ToClient>()) {
    const auto reply = frame.as<wire::ToClient>();
    uploads_.erase(reply.client);
    core_().tell_client(reply);
  } else {
    core_().tell_shipper(frame.is<wire::ShipWant>() ? core::Links::kUp : frame.header.tag, frame);
  }
}

void Shipper::on_lost() {
  loop_.discard(std::exchange(stream_, nullptr));
  fail_all(start_problem_.empty() ? "convene-ship ended unexpectedly" : start_problem_);
}

void Shipper::fail_all(const std::string& problem) {
  core::Node& node = core_();
  const core::TreeShape& shape = node.context().shape;
  const std::string placed =
      fmt::format("on {}, {}", printable(node.context().name_of(shape.self())), problem);
  const wire::Frame failure{{wire::ShipFailed::kKind},
                            Bytes(wire::encode(wire::ShipFailed{0, placed}))};
  for (const core::TreeShape::Branch& branch : shape.branches()) {
    // The children of a daemon that is leaving will ask their next parent.
    if (!is_dismissed_) node.tell_shipper(branch.child, failure);
  }
  const Bytes refusal(wire::encode(wire::Reply{Status::system, placed}));
  for (const auto& [client, tag] : std::exchange(uploads_, {}))
    node.tell_client({client, wire::ShipUpload::kKind, tag, refusal});
  for (const auto& [job, on_answer] : std::exchange(askers_, {})) on_answer({job, "", problem});
}

void Shipper::dismiss() {
  is_dismissed_ = true;
  if (stream_) shutdown(stream_->fd(), SHUT_WR);
}

}  // namespace convene::exec
