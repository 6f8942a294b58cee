#include "daemon/core/root/viewers.h"

#include <fmt/core.h>

namespace convene::core {
namespace {

constexpr std::size_t kStartBytes = 8 * limits::kMiB;
constexpr std::size_t kAllStartBytes = 64 * limits::kMiB;
constexpr std::size_t kLatestBytes = 256 * limits::kKiB;
constexpr std::size_t kFollowerLag = 32 * limits::kMiB;
constexpr std::size_t kEventOverhead = 128;

}  // namespace

void Viewers::send(const Request& request, Bytes payload) {
  if (request.client == kNoClient) return;
  const HostIndex host = wire::host_of_client(request.client);
  wire::ToClient message{request.client, request.kind, request.tag, std::move(payload)};
  if (host == kRootHost) {
    context_.effects.orders.emplace_back(std::move(message));
  } else {
    context_.send(host, message);
  }
}

void Viewers::open(JobNumber run, ClientId reader, bool keeps_output) {
  channels_[run] = {.reader = reader, .keeps_output = keeps_output};
}

std::uint64_t Viewers::close(JobNumber run) {
  auto entry = channels_.extract(run);
  if (!entry) return 0;
  Channel& channel = entry.mapped();
  for (auto& [client, follower] : channel.followers) tell_of_gap(run, client, follower);
  kept_bytes_ -= channel.start_bytes;
  return channel.reader == kNoClient ? channel.unread : 0;
}

ClientId Viewers::reader_of(JobNumber run) const {
  const auto found = channels_.find(run);
  return found != channels_.end() ? found->second.reader : kNoClient;
}

std::vector<JobNumber> Viewers::runs_read_by(ClientId client) const {
  std::vector<JobNumber> runs;
  for (const auto& [run, channel] : channels_) {
    if (channel.reader == client) runs.push_back(run);
  }
  return runs;
}

void Viewers::pass_output(const wire::Output& output, const Bytes& payload) {
  Channel& channel = channels_.at(output.run);
  channel.unread += output.data.size();
  publish(output.run, {wire::Output::kKind, payload, output.data.size()});
  // Nobody reads this output any more, but its ranks must not stall on it.
  if (channel.reader == kNoClient) {
    context_.send(output.host, wire::OutputTaken{output.job, output.host, output.data.size()});
  }
}

void Viewers::on_output_taken(ClientId client, const wire::OutputTaken& taken) {
  const auto found = channels_.find(taken.run);
  if (found == channels_.end() && taken.run != 0) return;
  if (found != channels_.end()) {
    Channel& channel = found->second;
    const auto follower = channel.followers.find(client);
    std::uint64_t& unread =
        follower != channel.followers.end() ? follower->second.unread : channel.unread;
    unread -= std::min(unread, taken.bytes);
    if (client != channel.reader) return;
  }
  if (taken.host < context_.tree->hosts.size()) context_.send(taken.host, taken);
}

std::uint64_t Viewers::unread_bytes(JobNumber run) const {
  return reader_of(run) != kNoClient ? channels_.at(run).unread : 0;
}

void Viewers::publish(JobNumber run, const Event& event) {
  const auto found = channels_.find(run);
  if (found == channels_.end()) return;
  Channel& channel = found->second;
  send({channel.reader, event.kind}, event.payload);
  for (auto& [client, follower] : channel.followers) show(run, client, follower, event);
  if (channel.keeps_output) keep(channel, event);
}

void Viewers::keep(Channel& channel, Event event) {
  // A small slice would keep the whole of a link's read buffer alive.
  if (event.payload.size() < 8 * limits::kKiB) event.payload = Bytes::copy_of(event.payload.view());
  const std::size_t size = event.payload.size() + kEventOverhead;
  if (channel.latest.empty() && channel.start_bytes + size <= kStartBytes &&
      kept_bytes_ + size <= kAllStartBytes) {
    channel.start_bytes += size;
    kept_bytes_ += size;
    return channel.start.push_back(std::move(event));
  }
  channel.latest_bytes += size;
  channel.latest.push_back(std::move(event));
  for (; channel.latest_bytes > kLatestBytes && channel.latest.size() > 1;
       channel.latest.pop_front()) {
    channel.latest_bytes -= channel.latest.front().payload.size() + kEventOverhead;
    channel.skipped += channel.latest.front().output_bytes;
  }
}

void Viewers::follow(ClientId client, JobNumber run) {
  const auto found = channels_.find(run);
  if (found == channels_.end() || found->second.reader == client) return;
  Channel& channel = found->second;
  Follower& follower = channel.followers[client];
  for (const Event& event : channel.start) show(run, client, follower, event);
  follower.missed += channel.skipped;
  for (const Event& event : channel.latest) show(run, client, follower, event);
}

void Viewers::show(JobNumber run, ClientId client, Follower& follower, const Event& event) {
  if (follower.unread > kFollowerLag && event.output_bytes > 0) {
    follower.missed += event.output_bytes;
    return;
  }
  tell_of_gap(run, client, follower);
  follower.unread += event.output_bytes;
  send({client, event.kind}, event.payload);
}

void Viewers::tell_of_gap(JobNumber run, ClientId client, Follower& follower) {
  if (follower.missed == 0) return;
  const std::string message = fmt::format(
      "{} bytes here went only to the job's own launcher; a job started with --detach keeps all",
      std::exchange(follower.missed, 0));
  send_event(client, wire::Notice{run, message, run});
}

void Viewers::announce_end(const wire::RunEnded& ended, bool is_whole_run) {
  const JobNumber number = ended.run.job.number;
  std::set<ClientId> clients;
  for (auto at = watchers_.lower_bound({number, kNoClient});
       at != watchers_.end() && at->first == number;) {
    clients.insert(at->second);
    at = watchers_.erase(at);
  }
  for (auto at = watchers_.begin(); is_whole_run && at != watchers_.end() && at->first == 0; ++at) {
    clients.insert(at->second);
  }
  for (const ClientId client : clients) send_event(client, ended);
}

void Viewers::forget(ClientId client) {
  std::erase_if(watchers_, [&](const auto& watcher) { return watcher.second == client; });
  for (auto& [run, channel] : channels_) {
    channel.followers.erase(client);
    if (channel.reader == client) channel.reader = kNoClient;
  }
}

std::set<ClientId> Viewers::clients_on(const HostSet& hosts) const {
  std::set<ClientId> clients;
  for (const auto& [run, channel] : channels_) clients.insert(channel.reader);
  for (const auto& [number, client] : watchers_) clients.insert(client);
  std::erase_if(clients,
                [&](ClientId client) { return !hosts.contains(wire::host_of_client(client)); });
  return clients;
}

}  // namespace convene::core
