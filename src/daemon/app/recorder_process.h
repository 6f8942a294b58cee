// This host's recorder: the side process that writes the logs and the history of detached runs, so
// that the daemon never waits for a disk. It is started when the root first has something for it.
#pragma once

#include "daemon/exec/subprocess.h"
#include "daemon/front/peers.h"

namespace convene::app {

class RecorderProcess {
 public:
  RecorderProcess(io::Loop& loop, exec::Children& children, front::Peers& peers,
                  io::Callback on_exit)
      : loop_(loop), children_(children), peers_(peers), on_exit_(std::move(on_exit)) {}

  // Throws if there is no descriptor for it.
  void start_unless_running();
  // Tells it to write what it has, and to end.
  void dismiss();
  bool is_running() const { return process_ != nullptr; }

 private:
  io::Loop& loop_;
  exec::Children& children_;
  front::Peers& peers_;
  io::Callback on_exit_;
  std::unique_ptr<exec::Subprocess> process_;
};

}  // namespace convene::app
