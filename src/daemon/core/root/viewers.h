// Who hears of which run. A run has one reader, its launcher or a recorder, which gets every event
// and whose pace holds the ranks' output back. Any number of others may wait for its end or follow
// its output, and no job ever waits for those.
#pragma once

#include <deque>

#include "daemon/core/context.h"

namespace convene::core {

using wire::ClientId;
using wire::kNoClient;

// A client's request, to which a reply is owed.
struct Request {
  ClientId client = kNoClient;
  wire::Kind kind = 0;
  std::uint32_t tag = 0;
};

class Viewers {
 public:
  explicit Viewers(Context& context) : context_(context) {}

  void send(const Request& request, Bytes payload);
  template <class Message>
  void reply(const Request& request, const Message& message) {
    if (request.client != kNoClient) send(request, Bytes(wire::encode(message)));
  }
  template <class Event>
  void send_event(ClientId client, const Event& event) {
    reply({client, Event::kKind}, event);
  }

  // From now on the run has events. With `keeps_output`, late followers can be shown its start.
  void open(JobNumber run, ClientId reader, bool keeps_output);
  // Gives how many bytes of output no reader took.
  std::uint64_t close(JobNumber run);
  bool is_open(JobNumber run) const { return channels_.contains(run); }
  ClientId reader_of(JobNumber run) const;
  std::vector<JobNumber> runs_read_by(ClientId client) const;

  template <class Event>
  void tell_reader(JobNumber run, const Event& event) {
    send_event(reader_of(run), event);
  }
  // To the followers too.
  template <class Event>
  void tell_all(JobNumber run, const Event& event) {
    publish(run, {Event::kKind, Bytes(wire::encode(event))});
  }
  void pass_output(const wire::Output& output, const Bytes& payload);
  void on_output_taken(ClientId client, const wire::OutputTaken& taken);
  std::uint64_t unread_bytes(JobNumber run) const;

  // `number` is that of a run, or of one job, or 0 for every run.
  void watch(ClientId client, JobNumber number) { watchers_.emplace(number, client); }
  void follow(ClientId client, JobNumber run);
  void announce_end(const wire::RunEnded& ended, bool is_whole_run);

  void forget(ClientId client);
  std::set<ClientId> clients_on(const HostSet& hosts) const;
  bool is_idle() const { return channels_.empty() && kept_bytes_ == 0; }

 private:
  struct Event {
    wire::Kind kind;
    Bytes payload;
    std::size_t output_bytes = 0;
  };
  struct Follower {
    std::uint64_t unread = 0;
    std::uint64_t missed = 0;
  };
  struct Channel {
    ClientId reader = kNoClient;
    std::uint64_t unread = 0;
    std::map<ClientId, Follower> followers;
    // What late followers are shown: the start, and once that has no more room, the latest.
    bool keeps_output = false;
    std::vector<Event> start;
    std::size_t start_bytes = 0;
    std::uint64_t skipped = 0;
    std::deque<Event> latest;
    std::size_t latest_bytes = 0;
  };

  void publish(JobNumber run, const Event& event);
  void keep(Channel& channel, Event event);
  void show(JobNumber run, ClientId client, Follower& follower, const Event& event);
  void tell_of_gap(JobNumber run, ClientId client, Follower& follower);

  Context& context_;
  std::map<JobNumber, Channel> channels_;
  std::set<std::pair<JobNumber, ClientId>> watchers_;
  std::size_t kept_bytes_ = 0;  // in the starts of all channels
};

}  // namespace convene::core
