#include "client/cli/launch/rendezvous.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <set>

#include "client/cli/launch/secret_file.h"
#include "client/cli/launch/signals.h"
#include "client/display/console.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/os/spawn.h"
#include "common/os/system.h"
#include "common/os/this_process.h"
#include "common/wire/launchers.h"

namespace convene {
namespace {

namespace meeting = wire::rendezvous;

constexpr Millis kEchoAmongCopies = 1000;
// timeout(1) signals a command and then its group.
constexpr Millis kEchoInOneCopy = 250;
constexpr Millis kAnnouncementPatience = 5000;
constexpr Millis kLongestWait = INT64_MAX / 4;  // so that sums of times cannot overflow

void refuse_what_names_hosts(const RunOptions& options) {
  const HostOptions& hosts = options.hosts;
  const bool lists_hosts = !hosts.lists.empty() || !hosts.file.empty() || !hosts.excluded.empty() ||
                           std::ranges::any_of(options.job.programs, [](const auto& program) {
                             return !program.hosts.empty();
                           });
  const std::pair<bool, const char*> conflicts[] = {
      {lists_hosts, "a list of hosts: the hosts are those on which the command is started"},
      {hosts.launcher != HostOptions().launcher || !hosts.rsh.empty(), "--launcher or --rsh"},
      {!options.pool.empty(), "--pool"},
      {!options.array.empty(), "--array"},
      {options.detach, "--detach"},
      {options.dry_run, "--dry-run"}};
  for (const auto& [is_so, what] : conflicts) {
    if (is_so) fail("--rendezvous cannot go with {}", what);
  }
}

std::string digest_of_programs(const wire::JobSpec& job) {
  std::string words;
  for (const wire::Program& program : job.programs) words += wire::encode(program);
  return std::to_string(fnv_1a(words));
}

meeting::Meet terms_of(const RendezvousOptions& given, const RunOptions& options) {
  const std::uint32_t wanted = options.hosts.host_count;
  const std::uint64_t copies = std::uint64_t{wanted} + options.hosts.spare_count;
  if (wanted == 0) fail("--rendezvous needs -N, the number of hosts");
  if (copies > limits::kHosts) fail("a job can have at most {} hosts", limits::kHosts);
  if (given.index >= copies)
    fail("this copy's index is {}, but those of {} hosts end at {}", *given.index, copies,
         copies - 1);
  if (options.job.min_hosts > wanted)
    fail("--min-hosts is {}, but -N is only {}", options.job.min_hosts, wanted);
  return {.host = given.host,
          .port = given.port,
          .secret = Bytes(read_secret_file(given.secret_file, std::min(given.wait, kLongestWait))),
          .self = {given.index.value_or(meeting::kAnyIndex), static_cast<std::uint32_t>(copies),
                   host_name(), options.hosts.ranks_per_host, digest_of_programs(options.job),
                   to_hex(random_bytes(16)), given.run_id,
                   static_cast<std::uint32_t>(options.job.programs.size()),
                   excerpt(join(options.shipped, " "))},
          .wanted = wanted,
          .fewest = options.job.min_hosts > 0 ? options.job.min_hosts : wanted,
          .wait = std::min(given.wait, kLongestWait),
          .last_call = std::min(given.last_call, kLongestWait),
          .grace = std::min(options.job.grace, kLongestWait),
          .dead_after = std::min(options.hosts.dead_after, kLongestWait),
          .host_wait = options.job.host_wait,
          .has_restarts = options.max_restarts > 0,
          .may_lead = given.may_lead,
          .wait_option = given.wait_option,
          .programs = options.job.programs};
}

// A host's name is only a label here, but it must differ from all others, even where two copies
// share a host.
std::string label_for(const meeting::Arrival& copy, std::set<std::string>& taken) {
  std::string name = copy.index == 0 ? copy.name : printable(copy.name);
  if (name.empty() || name[0] == '-') name = fmt::format("index-{}", copy.index);
  while (!taken.insert(lower_case(name)).second) name += fmt::format("-{}", copy.index);
  return name;
}

void adopt_hosts(const meeting::Gathered& gathered, RunOptions& options) {
  HostOptions& hosts = options.hosts;
  const bool is_uneven = std::ranges::any_of(gathered.hosts, [&](const meeting::Arrival& copy) {
    return hosts.ranks_per_host > 0 && copy.ranks > 0 && copy.ranks != hosts.ranks_per_host;
  });
  const auto has_number = [](const meeting::Arrival& copy) { return copy.ranks > 0; };
  if (hosts.ranks_per_host == 0 && std::ranges::any_of(gathered.hosts, has_number))
    say("the other copies' --ppn has no effect, since index 0 gives it no number");
  std::set<std::string> taken;
  for (const meeting::Arrival& copy : gathered.hosts) {
    ListedHost host{label_for(copy, taken)};
    if (is_uneven) host.slots = copy.ranks > 0 ? copy.ranks : hosts.ranks_per_host;
    hosts.file.add(std::move(host));
    // A host that has not come must have none below it in the tree.
    if (copy.token.empty()) hosts.fanout = static_cast<std::uint32_t>(gathered.hosts.size());
  }
  if (is_uneven) hosts.ranks_per_host = 0;
  hosts.launcher = wire::kRendezvousLauncher.name;
  hosts.host_count = gathered.running;
  hosts.spare_count = 0;
  if (options.max_restarts == 0) options.job.min_hosts = 0;
}

// Platforms export these two for the ranks to meet at, but the copies hold that port to the end.
void free_master_port(const RendezvousOptions& given) {
  if (parse_number<std::uint16_t>(trim(variable_or("MASTER_PORT"))) != given.port) return;
  unsetenv("MASTER_ADDR");
  unsetenv("MASTER_PORT");
}

// When a Job fails, Kubernetes deletes the pods that it still takes to be running, logs and all.
// Pod 0 has the job's output, so the news of its end must arrive before that of the others.
void let_first_pod_end_first(const RendezvousOptions& given, int status) {
  constexpr unsigned kSeconds = 10;
  const bool is_pod_of_job =
      getenv("KUBERNETES_SERVICE_HOST") != nullptr && getenv("JOB_COMPLETION_INDEX") != nullptr;
  if (!is_pod_of_job || given.index == 0U || status == 0 || status == 128 + SIGTERM) return;
  say(fmt::format("ending in {} s, so that Kubernetes keeps the log of pod 0", kSeconds));
  sleep(kSeconds);
}

}  // namespace

int Rendezvous::run(const RendezvousOptions& given, RunOptions options,
                    const std::function<int(RunOptions, Rendezvous*)>& launch) {
  refuse_what_names_hosts(options);
  if (options.hosts.spare_count > 0 && options.max_restarts == 0)
    say("--spares has no effect without --max-restarts");
  free_master_port(given);
  Rendezvous self(terms_of(given, options), make_socket_pair());
  const wire::Frame verdict = self.await_verdict();
  if (verdict.is<meeting::Outcome>()) {
    const auto outcome = verdict.as<meeting::Outcome>();
    if (!outcome.message.empty()) say(outcome.message);
    let_first_pod_end_first(given, outcome.status);
    return outcome.status;
  }
  try {
    adopt_hosts(verdict.as<meeting::Gathered>(), options);
    const int status = launch(std::move(options), &self);
    self.announce({status, status == 0 ? ""
                                       : fmt::format("the job ended with status {}; the copy with "
                                                     "index 0, on {}, says why",
                                                     status, printable(host_name()))});
    return status;
  } catch (const Error& error) {
    self.announce({wire::kOwnFailureStatus, std::string("at index 0: ") + error.what()});
    throw;
  }
}

Rendezvous::Rendezvous(const meeting::Meet& terms, std::pair<Fd, Fd> sockets)
    : side_(std::move(sockets.first)) {
  const std::string path = path_of_program("convene-rendezvous");
  side_program_ = spawn_program({path}, current_environment(),
                                {{sockets.second.get(), -1, STDERR_FILENO}, true});
  if (side_program_ < 0) fail_errno("cannot start " + printable(path));
  sockets.second.reset();
  side_.send(terms);
}

Rendezvous::~Rendezvous() {
  if (side_.closed()) waitpid(side_program_, nullptr, 0);
}

wire::Frame Rendezvous::await_verdict() {
  sigset_t before;
  sigprocmask(SIG_SETMASK, nullptr, &before);
  Signals signals;
  for (Millis ended_at = kForever;;) {
    // One at a time, since those after a Gathered are for the launcher.
    while (const auto frame = side_.next_frame()) {
      if (frame->is<meeting::Remark>()) {
        say(frame->as<meeting::Remark>().text);
        continue;
      }
      if (frame->is<meeting::Outcome>()) side_.receive(kAnnouncementPatience);  // until it has gone
      if (frame->is<meeting::Gathered>()) sigprocmask(SIG_SETMASK, &before, nullptr);
      return *frame;
    }
    if (side_.closed()) fail("convene-rendezvous ended unexpectedly");
    pollfd waits[] = {{side_.fd(), POLLIN, 0}, {signals.fd(), POLLIN, 0}};
    poll(waits, std::size(waits), -1);
    if (waits[0].revents != 0) side_.read_some();
    while (const auto info = signals.take()) {
      const auto signal = static_cast<int>(info->ssi_signo);
      const Millis now = monotonic_millis();
      const bool insists = ends_job(signal) && ended_at != kForever;
      if (signal == SIGTSTP) Signals::stop_this_process();
      if (signal == SIGTSTP || signal == SIGCONT) continue;
      if (insists && signal != SIGINT && now - ended_at <= kEchoInOneCopy) continue;
      if (ends_job(signal) && !insists) ended_at = now;
      side_.send(meeting::Signalled{.signal = signal, .insists = insists});
    }
  }
}

void Rendezvous::announce(const meeting::Outcome& outcome) {
  side_.send(outcome);
  const Deadline deadline(kAnnouncementPatience);
  while (!deadline.passed() && side_.receive(deadline.remaining())) {
  }
}

void Rendezvous::connect(Tree& tree) {
  tree.copies = this;
  tree.control->send_bootstrap_to(
      [this](const std::string& line) { side_.send(wire::Bootstrap{line}); });
}

std::vector<wire::Frame> Rendezvous::take_frames() {
  side_.read_some();
  std::vector<wire::Frame> frames;
  while (auto frame = side_.next_frame()) frames.push_back(std::move(*frame));
  return frames;
}

bool Rendezvous::is_echo(int signal, std::uint32_t index) {
  const Millis now = monotonic_millis();
  const auto last = last_signals_.find(signal);
  if (last != last_signals_.end() && last->second.index != index &&
      now - last->second.at < kEchoAmongCopies)
    return true;
  last_signals_[signal] = {index, now};
  return false;
}

// Ranks then start from what their daemon has, which has it from its copy.
void leave_surroundings_to_hosts(wire::JobSpec& job) {
  job.environment.forwards_all = false;
  job.directory.clear();
}

}  // namespace convene
