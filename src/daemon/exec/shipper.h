// The daemon's side of --ship. It starts convene-ship when that is first needed, and carries frames
// between it and the core. Windows bound what is on its way; see common/wire/ship_messages.h.
#pragma once

#include <map>
#include <optional>

#include "common/io/stream.h"
#include "common/wire/ship_messages.h"
#include "daemon/core/access.h"
#include "daemon/exec/children.h"

namespace convene::exec {

class Shipper {
 public:
  using OnAnswer = std::function<void(const wire::ShipAnswer&)>;

  Shipper(io::Loop& loop, Children& children, core::Access core, io::Callback on_exit)
      : loop_(loop), children_(children), core_(std::move(core)), on_exit_(std::move(on_exit)) {}

  void pass(const wire::Frame& frame);
  // A job's request replaces its earlier one, whose answer is then dropped.
  void ask(const wire::ShipUnpack& request, OnAnswer on_answer);
  void ask(const wire::ShipSurvey& request, OnAnswer on_answer);
  void forget(JobNumber job) { askers_.erase(job); }

  // Has the program remove its copies and exit.
  void dismiss();
  bool is_running() const { return processes_ > 0; }

 private:
  void send(const wire::Header& header, const Bytes& payload);
  void start();
  void on_bytes(wire::Inbox& inbox);
  void on_frame(const wire::Frame& frame);
  void on_lost();
  void fail_all(const std::string& problem);

  io::Loop& loop_;
  Children& children_;
  core::Access core_;
  io::Callback on_exit_;
  std::shared_ptr<io::Stream> stream_;
  std::uint32_t processes_ = 0;
  bool is_dismissed_ = false;
  std::string start_problem_;
  std::map<JobNumber, OnAnswer> askers_;
  std::map<wire::ClientId, std::uint32_t> uploads_;  // the tags of those that await a reply
};

}  // namespace convene::exec
