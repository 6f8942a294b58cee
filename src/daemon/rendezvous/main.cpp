// convene-rendezvous: lets the copies of a `convene run --rendezvous` find each other. Its standard
// input is a socket to its own copy. See docs/reference/rendezvous.md.
#include <sodium.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "common/base/error.h"
#include "common/os/network.h"
#include "common/os/system.h"
#include "common/os/this_process.h"
#include "common/wire/job.h"
#include "daemon/rendezvous/follower.h"
#include "daemon/rendezvous/leader.h"

namespace convene::rendezvous {
namespace {

std::string key_from(std::string_view secret) {
  const std::string text = "convene rendezvous 1\n" + std::string(secret);
  std::string key(net::kSecretSize, '\0');
  crypto_generichash(reinterpret_cast<unsigned char*>(key.data()), key.size(), wire::octets(text),
                     text.size(), nullptr, 0);
  return key;
}

bool is_of_this_host(const std::string& address) {
  return address.starts_with("127.") || address == "::1" ||
         std::ranges::count(list_interfaces(), address, &Interface::address) > 0;
}

class Copy {
 public:
  Copy()
      : command_(loop_, Fd(STDIN_FILENO),
                 {[this](wire::Inbox& received) { on_bytes(received); },
                  [this](int) { role() != nullptr ? role()->on_command_gone() : loop_.stop(); }}) {}

  void run() try { loop_.run(); } catch (const Error& error) {
    command_.send(std::string_view(wire::frame_of(Outcome{wire::kOwnFailureStatus, error.what()})));
    command_.flush();
  }

 private:
  Role* role() {
    return leader_ ? static_cast<Role*>(&*leader_) : follower_ ? &*follower_ : nullptr;
  }

  void on_bytes(wire::Inbox& received) {
    while (const auto frame = wire::parse_frame(received.bytes(), limits::kControlFrame)) {
      received.consume(frame->size());
      role() != nullptr ? role()->on_command(*frame) : begin(frame->as<Meet>());
    }
  }

  void begin(const Meet& terms) {
    meeting_.emplace(Meeting{loop_, command_, terms, key_from(terms.secret.view()),
                             monotonic_millis() + terms.wait});
    if (terms.self.index != 0) {
      follower_.emplace(*meeting_, [this](const std::vector<std::string>& addresses) {
        return meeting_->terms.self.index == kAnyIndex && meeting_->terms.may_lead &&
               std::ranges::any_of(addresses, is_of_this_host) && lead();
      });
    } else if (!lead()) {
      fail(
          "cannot listen on port {}: {}\ndoes another copy have index 0, or another job this port?",
          terms.port, describe_errno(EADDRINUSE));
    }
  }

  // On every address, since HOST may be a name that only the others can resolve, or be forwarded.
  // False if the port is taken.
  bool lead() {
    const std::uint16_t port = meeting_->terms.port;
    Fd listener = listen_in_range("", port, port);
    if (!listener && errno != EADDRINUSE) fail_errno(fmt::format("cannot listen on port {}", port));
    if (listener) leader_.emplace(*meeting_, std::move(listener));
    return leader_.has_value();
  }

  io::Loop loop_;
  io::Stream command_;
  std::optional<Meeting> meeting_;
  std::optional<Follower> follower_;
  std::optional<Leader> leader_;
};

// The command passes on the signals that matter, and the leader needs a descriptor for each copy.
void prepare_process() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  signal(SIGCHLD, SIG_DFL);
  raise_descriptor_limit();
  set_nonblocking(STDIN_FILENO);
}

}  // namespace
}  // namespace convene::rendezvous

int main() try {
  convene::rendezvous::prepare_process();
  convene::rendezvous::Copy().run();
  return 0;
} catch (const std::exception& error) {
  fprintf(stderr, "convene-rendezvous: %s\n", error.what());
  return convene::wire::kOwnFailureStatus;
}
