#include "daemon/exec/mpi/watch.h"

#include <condition_variable>
#include <thread>

#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/exec/mpi/family.h"

namespace convene::exec {
namespace {

std::optional<LinkedMpi> mpi_loaded_by(const std::string& process) {
  std::optional<LinkedMpi> mpi;
  for (const std::string& path : mapped_files(process)) {
    // PyTorch may be built with MPI and yet use Gloo or NCCL.
    if (base_name(path).starts_with("libtorch")) return std::nullopt;
    if (!mpi) mpi = mpi_of_library(base_name(path));
  }
  return mpi;
}

std::optional<LinkedMpi> mpi_loaded_below(pid_t top) {
  for (const std::string& process : family_of(top)) {
    if (auto mpi = mpi_loaded_by(process)) return mpi;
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
