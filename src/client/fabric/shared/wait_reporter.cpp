#include "client/fabric/shared/wait_reporter.h"

#include "common/os/frame_connection.h"
#include "common/wire/rank_messages.h"

namespace convene::fabric {

WaitReporter::WaitReporter() = default;
WaitReporter::~WaitReporter() = default;

void WaitReporter::report(uint32_t waiter, uint32_t owner, std::string_view region, Nanos waited) {
  const std::lock_guard lock(mutex_);
  if (!daemon_) {
    const char* path = getenv("CONVENE_SOCKET");
    const char* job = getenv("CONVENE_JOB");
    Fd socket = path != nullptr && job != nullptr ? connect_patiently(path, 0) : Fd();
    if (!socket) return;
    daemon_ = std::make_unique<FrameConnection>(std::move(socket));
    daemon_->queue(wire::Ident{.job = job, .rank = waiter});
  }
  while (daemon_->read_some()) {
    while (daemon_->next_frame()) continue;
  }
  if (daemon_->closed() || daemon_->unsent() > limits::kMiB) return;
  daemon_->queue(wire::Get{.rank = owner,
                           .key = std::string(wire::Get::kRegionPrefix).append(region),
                           .timeout = 2 * kInterval / kMillisecond,
                           .waited = waited / kMillisecond});
  daemon_->write_some();
}

}  // namespace convene::fabric
