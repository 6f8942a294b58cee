#include "daemon/rendezvous/lookup.h"

#include <arpa/inet.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/spawn.h"
#include "common/os/system.h"

namespace convene::rendezvous {
namespace {

constexpr Millis kLookupPatience = 30000;

bool is_address(const std::string& text) {
  in6_addr room{};
  return inet_pton(AF_INET, text.c_str(), &room) == 1 ||
         inet_pton(AF_INET6, text.c_str(), &room) == 1;
}

}  // namespace

Lookup::Lookup(io::Loop& loop, const std::string& name, std::function<void(Result)> on_done)
    : on_done_(std::move(on_done)), done_(loop, [this] {
        if (output_) output_->close();
        on_done_(std::move(result_));
      }) {
  if (is_address(name)) {
    result_ = {{name}};
    done_.soon();
    return;
  }
  Pipe pipe = make_pipe();
  const std::string path = path_of_program("convene-resolve");
  program_ = spawn_program({path, name}, current_environment(),
                           {{-1, pipe.writer.get(), pipe.writer.get()}});
  if (program_ < 0) fail_errno(fmt::format("cannot start {}", printable(path)));
  set_nonblocking(pipe.reader.get());
  output_.emplace(loop, std::move(pipe.reader),
                  io::Stream::Handlers{[](wire::Inbox&) {}, [this](int) { read_answer(); }});
  done_.start(kLookupPatience);
}

Lookup::~Lookup() {
  if (program_ <= 0) return;
  kill(program_, SIGKILL);
  waitpid(program_, nullptr, 0);
}

void Lookup::read_answer() {
  const Bytes answer = output_->inbox().bytes();
  result_ = {.problem = printable(trim(answer.view()))};
  for (const std::string_view line : split(answer.view(), '\n')) {
    if (is_address(std::string(line)) && std::ranges::count(result_.addresses, line) == 0)
      result_.addresses.emplace_back(line);
  }
  done_.start(0);
}

}  // namespace convene::rendezvous
