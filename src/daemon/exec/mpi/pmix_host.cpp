#include "daemon/exec/mpi/pmix_host.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/os/network.h"
#include "common/os/system.h"
#include "common/wire/job.h"
#include "config.h"
#include "daemon/front/pmix/admission/socket_owner.h"

namespace convene::exec {
namespace {

[[maybe_unused]] constexpr Millis kTimeToStart = 120000;
constexpr Millis kTimeToCleanUp = 2000;

}  // namespace

PmixHost::PmixHost(io::Loop& loop, Children& children, std::string directory, Hooks hooks)
    : loop_(loop),
      children_(children),
      directory_(std::move(directory)),
      hooks_(std::move(hooks)),
      listener_(listen_on_loopback()),
      patience_(loop,
                [this] { on_exit({.started = false, .errors = "it was not ready in time"}); }) {
  if (!listener_) return;
  port_ = local_port(listener_.get());
  first_connection_.emplace(loop, listener_.get(), io::Watch::readable, [this] { start(false); });
}

PmixHost::~PmixHost() {
  if (has_directory_) remove_tree(directory_);
}

bool PmixHost::start_early(bool with_shared_store) {
  if (!first_connection_ || !first_connection_->is_enabled()) return false;
  start(with_shared_store);
  return true;
}

void PmixHost::start(bool with_shared_store) {
  is_awaited_ = with_shared_store;
  first_connection_->enable(false);
#ifndef HAVE_PMIX
  give_up("a rank wants PMIx, but this convene was built without libpmix");
#else
  has_directory_ = mkdir(directory_.c_str(), 0700) == 0;
  if (!has_directory_) {
    return give_up(fmt::format("cannot make {}: {}; CONVENE_TMPDIR chooses another place",
                               directory_, describe_errno(errno)));
  }
  // The daemon keeps the socket too: an Open MPI 5 rank that is turned away carries on alone.
  Subprocess::Request request{.argv = {path_of_program("convene-pmix")},
                              .env = hooks_.environment(),
                              .input_fd = Fd(fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0))};
  request.env.push_back("CONVENE_JOB_DIR=" + directory_);
  if (with_shared_store) request.argv.emplace_back("--shared-store");
  patience_.start(kTimeToStart);
  server_ = std::make_unique<Subprocess>(
      loop_, children_, std::move(request),
      [this](const Subprocess::Outcome& outcome) { on_exit(outcome); });
#endif
}

void PmixHost::on_ready() {
  is_ready_ = true;
  if (!on_exit_) patience_.cancel();
}

void PmixHost::on_exit(const Subprocess::Outcome& outcome) {
  server_.reset();
  patience_.cancel();
  if (on_exit_) return std::exchange(on_exit_, nullptr)();
  give_up(fmt::format("the PMIx server, convene-pmix, {}: {}",
                      outcome.started ? "died" : "cannot start", outcome.describe()));
}

// Any user can connect to the port, and that must not fail a job which has no use for the server.
void PmixHost::give_up(std::string problem) {
  if (is_ready_ || is_awaited_) return hooks_.on_failure(std::move(problem));
  set_nonblocking(listener_.get());
  later_connections_.emplace(loop_, listener_.get(), io::Watch::readable,
                             [this, problem] { look_for_a_rank(problem); });
}

void PmixHost::look_for_a_rank(const std::string& problem) {
  errno = 0;
  Fd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  const bool is_own = connection && pmix::owner_of_peer(connection.get()) == geteuid();
  const bool cannot_tell = errno == EMFILE || errno == ENFILE;
  if (!is_own && !cannot_tell) return;
  unserved_ = std::move(connection);
  later_connections_->enable(false);
  hooks_.on_failure(problem);
}

void PmixHost::await_exit(io::Callback on_exit) {
  if (first_connection_) first_connection_->enable(false);
  patience_.cancel();
  if (!is_ready_) server_.reset();  // it has served nobody
  if (!server_) return on_exit();
  on_exit_ = std::move(on_exit);
  patience_.start(kTimeToCleanUp);
}

}  // namespace convene::exec
