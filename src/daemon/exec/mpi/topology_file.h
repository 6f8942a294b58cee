#pragma once

#include "daemon/exec/subprocess.h"

namespace convene::exec {

// Each MPICH rank probes the host with hwloc, unless its launcher names a file that describes it.
// This makes that file for one job, when the first rank asks. It is written by that rank's own
// libhwloc, so it holds what the ranks would have found. If it cannot be, they probe after all.
class TopologyFile {
 public:
  using Answer = std::function<void(std::string_view path)>;  // empty if there is no file

  // `env` is the ranks' environment.
  TopologyFile(io::Loop& loop, Children& children, std::string path, pid_t rank,
               std::vector<std::string> env);
  TopologyFile(const TopologyFile&) = delete;
  ~TopologyFile();

  void ask(Answer answer);

 private:
  void write_with(const std::string& library);
  void settle(bool is_written);

  io::Loop& loop_;
  Children& children_;
  const std::string path_;
  std::vector<std::string> env_;
  std::shared_ptr<TopologyFile*> search_;  // the look at the rank may outlast this object
  std::unique_ptr<Subprocess> writer_;
  io::Timer patience_;
  std::optional<bool> is_written_;
  std::vector<Answer> waiting_;
};

}  // namespace convene::exec
