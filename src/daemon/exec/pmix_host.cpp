#include "daemon/exec/pmix_host.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/os/network.h"
#include "common/os/system.h"
#include "common/wire/job.h"
#include "config.h"

namespace convene::exec {

PmixHost::PmixHost(io::Loop& loop, Children& children, std::string directory, Hooks hooks)
    : loop_(loop),
      children_(children),
      directory_(std::move(directory)),
      hooks_(std::move(hooks)),
      listener_(listen_on_loopback()),
      patience_(loop, [this] { on_exit({}); }) {
  if (!listener_) return;
  port_ = local_port(listener_.get());
  first_connection_.emplace(loop, listener_.get(), io::Watch::readable, [this] { start(); });
}

PmixHost::~PmixHost() {
  if (has_directory_) remove_tree(directory_);
}

void PmixHost::start() {
  first_connection_->enable(false);
#ifndef HAVE_PMIX
  hooks_.on_failure("a rank wants PMIx, but this convene was built without libpmix");
#else
  has_directory_ = mkdir(directory_.c_str(), 0700) == 0;
  if (!has_directory_) {
    return hooks_.on_failure(fmt::format("cannot make {}: {}; CONVENE_TMPDIR chooses another place",
                                         directory_, describe_errno(errno)));
  }
  // The daemon keeps the socket too: an Open MPI 5 rank that is turned away carries on alone.
  Errand::Request request{.argv = {path_of_program("convene-pmix")},
                          .env = hooks_.environment(),
                          .input_fd = Fd(fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0))};
  request.env.push_back("CONVENE_JOB_DIR=" + directory_);
  server_ = std::make_unique<Errand>(loop_, children_, std::move(request),
                                     [this](const Errand::Outcome& outcome) { on_exit(outcome); });
#endif
}

void PmixHost::on_exit(const Errand::Outcome& outcome) {
  server_.reset();
  patience_.cancel();
  if (on_exit_) return std::exchange(on_exit_, nullptr)();
  hooks_.on_failure(fmt::format("the PMIx server, convene-pmix, {}: {}",
                                outcome.started ? "died" : "cannot start", outcome.describe()));
}

void PmixHost::await_exit(io::Callback on_exit) {
  constexpr Millis kTimeToCleanUp = 2000;
  if (first_connection_) first_connection_->enable(false);
  if (!server_) return on_exit();
  on_exit_ = std::move(on_exit);
  patience_.start(kTimeToCleanUp);
}

}  // namespace convene::exec
