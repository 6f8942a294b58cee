#pragma once

#include "daemon/front/session.h"

namespace convene::fuzzing {

// A real core with one running job of two ranks, "tree", and a connection to it that is only
// memory.
class Rig : public front::Connection {
 public:
  Rig() : node_("tree", one_host()) {
    wire::JobSpec spec{.programs = {{.argv = {"rank"}, .count = 2}}};
    spec.placement.append(kRootHost, 2);
    node_.tell_root(wire::HostUp{1});
    settle(nullptr);
    node_.on_client_frame({2, wire::Submit::kKind, 0, Bytes(wire::encode(wire::Submit{spec}))});
    settle(nullptr);
  }

  // In pieces whose size the first byte chooses, since a parser must not care where reads end.
  void feed(front::Session& session, std::string_view input, std::string_view opening = {}) {
    if (input.empty()) return;
    const std::size_t piece =
        1 + 8 * static_cast<std::size_t>(static_cast<unsigned char>(input[0]));
    inbox_.append(opening);
    for (std::size_t at = 1; at < input.size() && open_; at += piece) {
      inbox_.append(input.substr(at, piece));
      session.on_bytes(inbox_);
      settle(&session);
    }
  }

  core::Node& core() override { return node_; }
  bool pass_on(const core::FrontEvent&) override { return true; }
  std::uint64_t id() const override { return 1; }
  void identify(front::PeerState, Proc proc) override { job_ = proc.job; }
  void send(Bytes) override {}
  void send(std::string_view) override {}
  std::shared_ptr<const Fd> file_for(const Bytes&) override { return nullptr; }
  void send(std::string_view, std::shared_ptr<const Fd>) override {}
  void close(std::string_view) override { open_ = false; }

 private:
  static std::shared_ptr<wire::TreeSpec> one_host() {
    return std::make_shared<wire::TreeSpec>(
        wire::TreeSpec{.hosts = {{.name = "host", .slots = 4}}});
  }

  void settle(front::Session* session) {
    for (core::Effects effects; !(effects = node_.take_effects()).empty();) {
      open_ = open_ && (job_ == 0 || node_.find_job(job_) != nullptr);
      for (const core::Response& response : effects.responses) {
        if (session != nullptr && open_) session->on_response(response);
      }
      for (const core::Send& each : effects.sends) node_.on_frame(kRootHost, each.frame);
    }
  }

  core::Node node_;
  wire::Inbox inbox_;
  JobNumber job_ = 0;
  bool open_ = true;
};

}  // namespace convene::fuzzing
