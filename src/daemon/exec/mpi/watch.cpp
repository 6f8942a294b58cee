#include "daemon/exec/mpi/watch.h"

#include <fmt/core.h>

#include <condition_variable>
#include <thread>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::exec {
namespace {

constexpr std::size_t kMostProcesses = 32;
constexpr std::size_t kLongestMaps = 1 << 20;

std::optional<LinkedMpi> mpi_loaded_by(const std::string& pid) {
  const std::string maps = read_file("/proc/" + pid + "/maps", kLongestMaps).value_or("");
  // PyTorch may be built with MPI and yet use Gloo or NCCL.
  if (maps.find("/libtorch") != std::string::npos) return std::nullopt;
  for (const std::string_view line : split(maps, '\n')) {
    if (auto mpi = mpi_of_library(base_name(line))) return mpi;
  }
  return std::nullopt;
}

std::optional<LinkedMpi> mpi_loaded_below(pid_t top) {
  std::vector<std::string> pids{std::to_string(top)};
  for (std::size_t i = 0; i < pids.size() && i < kMostProcesses; ++i) {
    if (auto mpi = mpi_loaded_by(pids[i])) return mpi;
    const std::string children =
        read_file(fmt::format("/proc/{0}/task/{0}/children", pids[i])).value_or("");
    for (const std::string_view child : split(children, ' ')) {
      if (!child.empty()) pids.emplace_back(child);
    }
  }
  return std::nullopt;
}

}  // namespace

struct MpiWatch::State {
  std::mutex mutex;
  std::condition_variable on_stop;
  bool stopped = false;
  std::optional<LinkedMpi> seen;

  void watch(pid_t rank) {
    for (std::chrono::milliseconds age(kFirstLook);; age += age / 4) {
      std::optional<LinkedMpi> mpi = mpi_loaded_below(rank);
      std::unique_lock lock(mutex);
      seen = std::move(mpi);
      if (seen || on_stop.wait_for(lock, age / 4, [this] { return stopped; })) return;
    }
  }
};

MpiWatch::MpiWatch(pid_t rank) : state_(std::make_shared<State>()) {
  try {
    std::thread(&State::watch, state_, rank).detach();
  } catch (const std::system_error& error) {  // a hint is not worth a job
    log(LogLevel::info, "cannot watch for an MPI library: {}", error.what());
  }
}

MpiWatch::~MpiWatch() {
  const std::lock_guard lock(state_->mutex);
  state_->stopped = true;
  state_->on_stop.notify_one();
}

std::optional<LinkedMpi> MpiWatch::seen() const {
  const std::lock_guard lock(state_->mutex);
  return state_->seen;
}

}  // namespace convene::exec
