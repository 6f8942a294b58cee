#include "daemon/app/tunnels.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/os/system.h"
#include "daemon/app/daemon.h"

namespace convene::app {
namespace {

constexpr std::size_t kMostTunnels = 64;
// Far more than a client that keeps to its window can cause.
constexpr std::size_t kMostQueuedInTunnel = 16 * limits::kMiB;

}  // namespace

void Tunnels::on_query(const wire::Query& query) {
  const auto part = wire::decode<wire::Tunnel>(query.argument);
  if (part.step == wire::Tunnel::Step::open) open(query, part.rank);
  const auto found = tunnels_.find(query.client);
  if (found == tunnels_.end()) return;
  io::Stream& stream = *found->second.stream;
  const bool is_over =
      part.step == wire::Tunnel::Step::close || stream.queued() > kMostQueuedInTunnel;
  if (!is_over) return stream.send(part.data.view());
  shutdown(stream.fd(), SHUT_RDWR);  // its server hangs up on the command, and then exits
}

void Tunnels::open(const wire::Query& query, Rank rank) {
  const std::uint64_t client = query.client;
  if (tunnels_.size() >= kMostTunnels || tunnels_.contains(client))
    fail("{} commands already run beside the ranks of this host, which is the limit", kMostTunnels);
  const core::Job* job = daemon_.core().find_job(query.job);
  const exec::JobRunner* runner = daemon_.runner_of(query.job);
  if (job == nullptr || runner == nullptr || !job->local.contains(rank) || job->at(rank).pid == 0 ||
      job->at(rank).phase == core::Phase::exited)
    fail("rank {} is not running", rank);

  auto [ours, theirs] = make_socket_pair();
  set_nonblocking(ours.get());
  const auto on_bytes = [this, client](wire::Inbox& inbox) {
    answer(client, inbox.bytes());
    inbox.consume(inbox.size());
  };
  const auto on_exit = [this, client](const exec::Subprocess::Outcome& outcome) {
    const Tunnel tunnel = std::move(tunnels_.extract(client).mapped());
    tunnel.stream->read_pending();
    answer(client, {}, outcome.succeeded() ? "" : outcome.describe());
  };
  Tunnel& tunnel = tunnels_[client];
  tunnel.stream = std::make_shared<io::Stream>(daemon_.loop(), std::move(ours),
                                               io::Stream::Handlers{on_bytes, [](int) {}});
  tunnel.stream->send(std::string_view(
      wire::frame_of(wire::ExecRank{job->at(rank).pid, getppid(), runner->environment_of(rank)})));
  tunnel.server = std::make_unique<exec::Subprocess>(
      daemon_.loop(), daemon_.children(),
      exec::Subprocess::Request{.argv = {path_of_program("convene-inspect"), query.topic},
                                .input_fd = std::move(theirs)},
      on_exit);
}

void Tunnels::answer(std::uint64_t client, Bytes body, std::string error) {
  daemon_.core().tell_root(
      wire::Answer{client, 0, daemon_.host().index, std::move(error), std::move(body)});
}

}  // namespace convene::app
