#include "daemon/exec/mpi/topology_file.h"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/exec/mpi/family.h"

namespace convene::exec {
namespace {

constexpr Millis kTimeForTopology = 10'000;

// Every hwloc 2 has this name. An MPICH with hwloc built in has none.
std::string hwloc_of(pid_t rank) {
  for (const std::string& file : mapped_files(fmt::format("/proc/{}", rank))) {
    if (base_name(file).starts_with("libhwloc.so.15")) return file;
  }
  return {};
}

}  // namespace

TopologyFile::TopologyFile(io::Loop& loop, Children& children, std::string path, pid_t rank,
                           std::vector<std::string> env)
    : loop_(loop),
      children_(children),
      path_(std::move(path)),
      env_(std::move(env)),
      search_(std::make_shared<TopologyFile*>(this)),
      patience_(loop, [this] { settle(false); }) {
  patience_.start(kTimeForTopology);
  children.submit([asker = std::weak_ptr(search_), rank](Starter&) -> io::Callback {
    return [asker, library = hwloc_of(rank)] {
      if (const auto self = asker.lock()) (*self)->write_with(library);
    };
  });
}

TopologyFile::~TopologyFile() {
  writer_.reset();
  unlink(path_.c_str());
}

void TopologyFile::ask(Answer answer) {
  if (!is_written_) return waiting_.push_back(std::move(answer));
  answer(*is_written_ ? std::string_view(path_) : "");
}

void TopologyFile::write_with(const std::string& library) try {
  if (library.empty()) return settle(false);
  set_variable(env_, "LD_PRELOAD", library);
  Subprocess::Request request{.argv = {path_of_program("convene-topo"), "--export", path_},
                              .env = std::move(env_)};
  writer_ = std::make_unique<Subprocess>(
      loop_, children_, std::move(request), [this](const Subprocess::Outcome& outcome) {
        // The loader only complains of a library that it cannot preload, and goes on with ours.
        const bool is_written = outcome.succeeded() && outcome.errors.empty();
        if (!is_written) log(LogLevel::info, "no topology file: {}", outcome.describe());
        settle(is_written);
      });
} catch (const Error& error) {
  log(LogLevel::info, "no topology file: {}", error.what());
  settle(false);
}

void TopologyFile::settle(bool is_written) {
  is_written_ = is_written;
  patience_.cancel();
  search_.reset();
  writer_.reset();
  for (Answer& answer : std::exchange(waiting_, {})) ask(std::move(answer));
}

}  // namespace convene::exec
