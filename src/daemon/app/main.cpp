// convened: the per-host daemon. See docs/internals/daemon.md.
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <span>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/os/close_range.h"
#include "common/os/system.h"
#include "common/os/this_process.h"
#include "common/wire/launchers.h"
#include "config.h"
#include "daemon/app/daemon.h"
#include "daemon/app/options.h"
#include "daemon/net/bootstrap_file.h"
#include "daemon/travel/own_copy.h"
#include "daemon/travel/sender.h"
#include "daemon/travel/stream.h"
#include "daemon/travel/version.h"

namespace convene::app {
namespace {

void point_at_null(int fd) {
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(null.get(), fd);
}

// Leaves behind whatever the starter had set, so that none of it reaches the ranks.
void detach() {
  occupy_standard_descriptors();
  close_descriptors_from(STDERR_FILENO + 1);
  setsid();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  raise_descriptor_limit();
  // Buffers of output come and go all the time, and should not be mapped afresh for each.
  mallopt(M_MMAP_THRESHOLD, 1024 * 1024);
  mallopt(M_TRIM_THRESHOLD, 4 * 1024 * 1024);
  mallopt(M_ARENA_MAX, 1);
}

std::string new_tree_id() {
  constexpr std::string_view kLetters = "abcdefghjkmnpqrstuvwxyz023456789";
  std::string id = random_bytes(8);
  for (char& letter : id) letter = kLetters[static_cast<unsigned char>(letter) % kLetters.size()];
  return id;
}

void check(const wire::TreeSpec& tree) {
  if (tree.hosts.empty() || tree.fanout == 0 || tree.dead_after <= 0 ||
      tree.dead_after > INT64_MAX / 4) {
    fail("a tree needs a host, a fan-out and a time after which a host is lost");
  }
  if (wire::launcher_traits(tree.launcher).name.empty()) {
    fail("there is no launcher '{}'", printable(tree.launcher));
  }
  for (const wire::Host& host : tree.hosts) {
    if (host.name.empty() || host.name[0] == '-' || host.user.starts_with('-')) {
      fail("'{}' is not a host name", printable(host.name));
    }
  }
}

// Reads until the launcher's second frame, its TreeSpec, is there. Nothing is consumed.
wire::TreeSpec await_tree_spec(wire::Inbox& received) {
  constexpr int kPatience = 60000;
  for (;;) {
    const Bytes bytes = received.bytes();
    if (const auto ident = wire::parse_frame(bytes, limits::kIdentFrame)) {
      const auto next =
          wire::parse_frame(bytes.slice(bytes.view().substr(ident->size())), limits::kControlFrame);
      if (next && !next->is<wire::TreeSpec>()) {
        fail("the frame after the ident must describe the tree");
      }
      if (next) return next->as<wire::TreeSpec>();
    }
    const std::span<char> room = received.room(32 * limits::kKiB);
    pollfd input{STDIN_FILENO, POLLIN, 0};
    const ssize_t got =
        poll(&input, 1, kPatience) > 0 ? read(STDIN_FILENO, room.data(), room.size()) : 0;
    if (got <= 0) fail("the launcher did not describe a tree");
    received.commit(got);
  }
}

void lead(io::Loop& loop, exec::Children& children, exec::Warden& warden) {
  wire::Inbox received;
  net::Membership membership{random_bytes(net::kSecretSize),
                             {{}, new_tree_id(), await_tree_spec(received)}};
  check(membership.welcome.tree);
  const bool is_pool = !membership.welcome.tree.pool.empty();
  Fd launcher(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!launcher) fail_errno("cannot keep the connection to the launcher");
  std::optional<Daemon> daemon;
  try {
    daemon.emplace(loop, children, warden, std::move(membership));
  } catch (const Error& error) {
    const std::string why = fmt::format("on {}, {}", host_name(), error.what());
    write_all(launcher.get(), wire::refusal_frame(Status::system, why));
    _exit(wire::kOwnFailureStatus);
  }
  point_at_null(STDIN_FILENO);
  if (is_pool && log_level == LogLevel::error) point_at_null(STDERR_FILENO);
  daemon->adopt_launcher(std::move(launcher), received.bytes().view());
  daemon->run();
}

net::Bootstrap find_bootstrap(const Options& options) {
  if (!options.bootstrap_file.empty()) return net::take_bootstrap_file(options.bootstrap_file);
  if (options.expected_version.empty() || !options.copy_of.empty()) {
    return net::read_bootstrap(STDIN_FILENO);
  }
  constexpr int kPatience = 10000;  // short, since the parent then tries another way
  const std::optional<net::Bootstrap> bootstrap = net::await_bootstrap(STDIN_FILENO, kPatience);
  if (!bootstrap) _exit(travel::kNoInputStatus);
  return *bootstrap;
}

void follow(io::Loop& loop, exec::Children& children, exec::Warden& warden,
            const Options& options) {
  std::string name = options.name;
  const char* slurms_name = getenv("SLURMD_NODENAME");
  if (name.empty()) name = slurms_name != nullptr ? slurms_name : host_name();
  const net::Bootstrap bootstrap = find_bootstrap(options);
  net::Membership membership = net::join_tree(loop, bootstrap, name);
  const std::shared_ptr<net::Link> parent = membership.parent;
  std::optional<Daemon> daemon;
  try {
    daemon.emplace(loop, children, warden, std::move(membership));
    daemon->core().set_own_command(bootstrap.command);
    daemon->run();
  } catch (const std::exception& error) {
    parent->close_with({Status::system, error.what()});
    throw;
  }
}

int serve(const Options& options) try {
  detach();
  if (!options.copy_of.empty()) travel::unpack_own_copy(options.copy_of);
  exec::Warden warden = exec::Warden::fork_daemon();
  point_at_null(STDOUT_FILENO);
  io::Loop loop;
  exec::Children children(loop);
  if (options.mode == Options::Mode::root) {
    lead(loop, children, warden);
  } else {
    follow(loop, children, warden, options);
  }
  return 0;
} catch (const std::exception& error) {
  if (options.mode != Options::Mode::root) throw;
  // The root's standard error is the launcher's.
  fprintf(stderr, "convene: convened on %s: %s\n", host_name().c_str(), error.what());
  return wire::kOwnFailureStatus;
}

int run(const Options& options) {
  if (options.mode == Options::Mode::help) return fputs(kUsage, stdout) < 0 ? 1 : 0;
  if (options.mode == Options::Mode::version) return puts("convened " PACKAGE_VERSION) < 0 ? 1 : 0;
  if (options.mode == Options::Mode::send) return travel::send_copy();
  if (!options.expected_version.empty() && options.expected_version != travel::kVersion) {
    fprintf(stderr, "convened: this is version %s\n", travel::kVersion);
    return wire::kCannotRunStatus;
  }
  return serve(options);
}

}  // namespace
}  // namespace convene::app

int main(int argc, char** argv) try {
  return convene::app::run(convene::app::parse_options({argv + 1, argv + argc}));
} catch (const std::exception& error) {
  fprintf(stderr, "convened: %s\n", error.what());
  return convene::wire::kOwnFailureStatus;
}
