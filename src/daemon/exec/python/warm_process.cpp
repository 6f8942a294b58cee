#include "daemon/exec/python/warm_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "daemon/exec/job_mark.h"
#include "daemon/exec/rank_start.h"

namespace convene::exec::python {
namespace {

constexpr int kLookForCancel = 50;   // milliseconds
constexpr int kTimeToUnwind = 2000;  // milliseconds
constexpr Millis kForkPatience = 60000;
constexpr std::uint32_t kImportSeconds = 300;
constexpr std::size_t kMostOutput = 256 * limits::kKiB;
constexpr std::string_view kReady = "ready";

// Any Python can read this. One that went on after a failure here would run the user's program.
constexpr std::string_view kSiteCustomize = R"(import os, sys
try:
    if sys.version_info < (3, 8):
        os.write({0}, b"it needs Python 3.8 or later\n")
        os._exit(1)
    folder = os.path.dirname(__file__)
    sys.path.insert(0, folder + "/libexec")
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    import convene_preimport
    sys.dont_write_bytecode = writes
    sys.path.remove(folder + "/libexec")
except BaseException as error:
    os.write({0}, ("convene's Python code did not load: %r\n" % error).encode())
    os._exit(1)
convene_preimport.serve(folder)
)";

// See request.py.
class RequestText {
 public:
  explicit RequestText(const RankOrder& order) {
    add("job", order.job);
    add("directory", order.command.directory);
    for (const std::string& entry : order.command.env) add("variable", entry);
    for (const std::string& entry : order.instance.env) add("variable", entry);
    for (const std::uint32_t cpu : order.instance.cpus) add("cpu", cpu);
    for (const std::uint32_t node : order.instance.numa_nodes) add("numa_node", node);
    if (!order.instance.pid_variable.empty()) add("pid_variable", order.instance.pid_variable);
  }

  template <class Value>
  void add(std::string_view key, const Value& value) {
    text_ += fmt::format("{} {}", key, value) + '\0';
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

Millis patience_for(const Command& command) {
  const auto text = find_variable(command.env, "CONVENE_PREIMPORT_WAIT");
  const auto seconds = text ? parse_number<std::uint32_t>(*text) : kImportSeconds;
  if (!seconds) fail("CONVENE_PREIMPORT_WAIT must be whole seconds, not '{}'", excerpt(*text));
  return Millis{*seconds} * 1000;
}

void write_new_file(const std::string& path, std::string_view text) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), text)) fail_errno("cannot write " + path);
}

void fill_folder(const std::string& folder, const RankOrder& order,
                 const std::vector<std::string>& modules) {
  RequestText setup(order);
  for (const std::string& module : modules) setup.add("module", module);
  for (const std::string& entry : order.instance.env) {
    // OMP_NUM_THREADS is set for each rank, but is usually the same in all.
    if (variable_name(entry) != "OMP_NUM_THREADS") setup.add("own", variable_name(entry));
  }
  if (!make_directories(folder, 0700) ||
      symlink(path_of_program("").c_str(), (folder + "/libexec").c_str()) != 0) {
    fail_errno("cannot make " + folder);
  }
  write_new_file(folder + "/setup", setup.text());
  write_new_file(folder + "/sitecustomize.py", fmt::format(kSiteCustomize, kPmiDescriptor));
}

// The link in `folder` keeps any space or colon in the installation's path out of these lists.
std::vector<std::string> with_hooks(std::vector<std::string> env, const std::string& folder) {
  const auto value_of = [&](const char* name) { return find_variable(env, name).value_or(""); };
  set_variable(env, "PYTHONPATH", ahead_in_path(folder, value_of("PYTHONPATH")));
  set_variable(env, "LD_PRELOAD",
               fmt::format("{} {}/libexec/preimport-getenv.so", value_of("LD_PRELOAD"), folder));
  return env;
}

// A whole line, which is left in the socket. Empty if the other end has closed without one.
std::optional<std::string> peek_line(const Fd& socket) {
  char buffer[4096];
  const ssize_t size = recv(socket.get(), buffer, sizeof buffer, MSG_PEEK | MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  return std::string(split({buffer, size > 0 ? static_cast<std::size_t>(size) : 0}, '\n').front());
}

bool send_descriptors(const Fd& socket, const std::array<int, 6>& fds) {
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) char room[CMSG_SPACE(sizeof fds)] = {};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof fds);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), fds.data(), sizeof fds);
  return sendmsg(socket.get(), &message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

}  // namespace

WarmProcess::WarmProcess(Starter& starter, const RankOrder& order,
                         const std::vector<std::string>& modules, std::string folder)
    : folder_(std::move(folder)), patience_(patience_for(order.command)), deadline_(patience_) {
  try {
    fill_folder(folder_, order, modules);
    start(starter, order);
  } catch (const Error&) {
    remove_tree(folder_);
    throw;
  }
}

WarmProcess::~WarmProcess() {
  kill();
  remove_tree(folder_);
}

// Its streams are of the same kinds as a rank's, since Python looks at them only once.
void WarmProcess::start(Starter& starter, const RankOrder& order) {
  const Command& ranks = order.command;
  Command command{.argv = ranks.argv,
                  .env = with_hooks(ranks.env, folder_),
                  .directory = ranks.directory,
                  .limits = ranks.limits,
                  .umask = ranks.umask,
                  .ignores_sigpipe = ranks.ignores_sigpipe};
  // It outlives this job, and so must not have its mark.
  std::erase_if(command.limits, [](auto& limit) { return limit.first == mark_of_job(0).first; });
  const Pipe input = make_pipe();
  write_all(input.writer.get(), "\n");  // shows whether the import reads
  Pipe output = make_output(isatty(order.instance.fds[1]) == 1);
  Pipe errors = make_pipe();
  auto [control, its_control] = make_socket_pair();
  Instance instance = order.instance;
  instance.fds = {input.reader.get(), output.writer.get(), errors.writer.get(), its_control.get()};
  const StartResult result = starter.start(command, instance);
  if (result.pid == 0) fail("{}", result.problem);
  pid_ = result.pid;
  control_ = std::move(control);
  streams_ = {Stream{std::move(output.reader)}, Stream{std::move(errors.reader)}};
  for (const Stream& stream : streams_) set_nonblocking(stream.reader.get());
}

// Once it has hung up, it may have been reaped, and its pid be another's.
void WarmProcess::kill() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0) return;
  pollfd state{control_.get(), 0, 0};
  if (poll(&state, 1, 0) == 0) killpg(pid, SIGKILL);
  unlink(fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", pid, getuid()).c_str());  // OpenMP's
}

// An import that is still running gets the chance to release its lock files, or the next would wait
// for them for ever. It has done so once the socket has a line or is closed.
void WarmProcess::stop_import() {
  pollfd state{control_.get(), POLLIN, 0};
  if (pid_ != 0 && poll(&state, 1, 0) == 0) {
    killpg(pid_, SIGINT);
    poll(&state, 1, kTimeToUnwind);
  }
  kill();
}

void WarmProcess::read_streams() {
  char buffer[16 * 1024];
  for (Stream& stream : streams_) {
    for (ssize_t size = 0; stream.text.size() <= kMostOutput &&
                           (size = read(stream.reader.get(), buffer, sizeof buffer)) > 0;) {
      stream.text.append(buffer, size);
    }
  }
}

std::string WarmProcess::find_verdict() {
  const std::optional<std::string> line = peek_line(control_);
  read_streams();
  if (streams_[0].text.size() > kMostOutput || streams_[1].text.size() > kMostOutput)
    return "the import prints more than convene can keep for each rank";
  if (line && !line->empty()) return printable(*line);
  if (line) {
    const std::string_view last = trim(split(trim(streams_[1].text), '\n').back());
    return fmt::format("Python ended during the import{}{}", last.empty() ? "" : ": ",
                       excerpt(last));
  }
  if (!deadline_.passed()) return {};
  return fmt::format("the import did not finish in {} s; CONVENE_PREIMPORT_WAIT allows more",
                     patience_ / 1000);
}

bool WarmProcess::await_import(const RankOrder& order) {
  for (;; await_news()) {
    const std::lock_guard lock(mutex_);
    const bool is_cancelled = order.is_cancelled();  // first, so that no interrupt is missed
    if (verdict_.empty()) verdict_ = find_verdict();
    if (verdict_.empty() && order.is_interrupted()) verdict_ = "the import was interrupted";
    if (verdict_ == kReady) return true;
    if (!verdict_.empty()) {
      stop_import();
      fail("{}", verdict_);
    }
    if (is_cancelled) return false;
  }
}

// The verdict stays in the socket, so that it wakes all the threads that wait.
void WarmProcess::await_news() const {
  pollfd ends[] = {{control_.get(), POLLIN, 0},
                   {streams_[0].reader.get(), POLLIN, 0},
                   {streams_[1].reader.get(), POLLIN, 0}};
  poll(ends, std::size(ends), kLookForCancel);
  // A stream that the import has closed is always ready.
  if (((ends[1].revents | ends[2].revents) & POLLHUP) != 0) poll(ends, 1, kLookForCancel);
}

// Gives the socket for the reply, which reads as closed if the request could not be sent.
Fd WarmProcess::send_request(const RankOrder& order) {
  RequestText request(order);
  const auto [resource, mark] = mark_of_job(order.job);
  request.add("job_mark", resource);
  request.add("job_mark", mark.rlim_cur);
  if (order.is_restart) request.add("restart", "");
  request.add("output", to_hex(streams_[0].text));
  request.add("errors", to_hex(streams_[1].text));
  const Fd file = memory_file_of(request.text());
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  auto [ours, theirs] = make_socket_pair();
  const auto [input, output, errors, pmi] = order.instance.fds;
  send_descriptors(control_, {file.get(), theirs.get(), input >= 0 ? input : nothing.get(), output,
                              errors, pmi});
  return std::move(ours);
}

std::optional<pid_t> WarmProcess::fork(const RankOrder& order) {
  const Fd channel = send_request(order);
  const Deadline deadline(kForkPatience);
  std::optional<std::string> line;
  for (pollfd end{channel.get(), POLLIN, 0}; !line; line = peek_line(channel)) {
    if (order.is_cancelled()) return 0;
    if (deadline.passed()) return std::nullopt;
    poll(&end, 1, kLookForCancel);
  }
  const std::string_view value = std::string_view(*line).substr(line->find(' ') + 1);
  if (line->starts_with("unfit ")) fail("{}", printable(value));
  const std::optional<pid_t> pid = parse_number<pid_t>(value);
  if (pid) send(channel.get(), "", 1, MSG_NOSIGNAL);
  return pid;
}

}  // namespace convene::exec::python
