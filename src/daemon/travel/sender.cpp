#include "daemon/travel/sender.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/hosts/ssh.h"
#include "common/os/system.h"
#include "common/wire/job.h"
#include "daemon/travel/cargo.h"
#include "daemon/travel/script.h"
#include "daemon/travel/stream.h"

namespace convene::travel {
namespace {

std::uint64_t blocks_of(const CargoFile& file) {
  return (file.size + kBlockSize - 1) / kBlockSize;
}

void write_stream(int to, const SendOrder& order, const std::vector<CargoFile>& daemon_files,
                  const std::vector<CargoFile>& side_files) {
  const auto say = [to](std::string_view bytes) {
    if (!write_all(to, bytes)) fail_errno("cannot send the copy");
  };
  Delivery delivery{order.tag, order.command};
  for (const CargoFile& file : daemon_files) {
    delivery.daemon_files.emplace_back(file.name, blocks_of(file));
    delivery.total_size += blocks_of(file) * kBlockSize;
  }
  for (const CargoFile& file : side_files) delivery.total_size += blocks_of(file) * kBlockSize;
  say(ssh_input(script_to_receive(delivery)));
  for (const CargoFile& file : daemon_files) {
    copy_bytes(file.contents.get(), to, file.size, file.name);
    say(std::string(blocks_of(file) * kBlockSize - file.size, '\0'));
  }
  for (const CargoFile& file : side_files) {
    say(fmt::format("{} {}\n", file.size, file.name));
    copy_bytes(file.contents.get(), to, file.size, file.name);
  }
  say('\n' + order.input);
}

pid_t start_login(const std::vector<std::string>& words, int input) {
  const pid_t login = fork();
  if (login < 0) fail_errno("cannot make a process");
  if (login > 0) return login;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(input, STDIN_FILENO);
  execvp(words.front().c_str(), c_strings(words).data());
  fprintf(stderr, "cannot run %s: %s\n", printable(words.front()).c_str(),
          describe_errno(errno).c_str());
  _exit(wire::kOwnFailureStatus);
}

bool has_reader(const Fd& pipe) {
  pollfd writer{pipe.get(), 0, 0};
  return poll(&writer, 1, 0) <= 0;
}

pid_t start_and_feed_login(const SendOrder& order) {
  const std::vector<CargoFile> daemon_files = open_daemon_files();
  // A daemon that is a copy has the libraries among its side files.
  const std::vector<CargoFile> side_files =
      open_side_files(order.command.front() == path_of_program("convened"));
  Pipe stream = make_pipe();
  const pid_t login = start_login(order.login, stream.reader.get());
  stream.reader.reset();
  signal(SIGPIPE, SIG_IGN);
  try {
    write_stream(stream.writer.get(), order, daemon_files, side_files);
  } catch (const Error&) {
    if (has_reader(stream.writer)) throw;  // otherwise the login has ended, and says why
  }
  return login;
}

}  // namespace

int send_copy() {
  prctl(PR_SET_NAME, "convene-send");
  const auto order = wire::decode<SendOrder>(Bytes(read_all(STDIN_FILENO).value_or("")));
  if (order.login.empty() || order.command.empty()) fail("--send is only for convened's own use");
  int status = 0;
  if (waitpid(start_and_feed_login(order), &status, 0) < 0) fail_errno("cannot wait for the login");
  if (WIFSIGNALED(status)) raise(WTERMSIG(status));
  return WIFEXITED(status) ? WEXITSTATUS(status) : wire::kOwnFailureStatus;
}

}  // namespace convene::travel
