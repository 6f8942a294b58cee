#include "daemon/exec/watch_library.h"

#include <fmt/core.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene::exec {

std::string watch_record_prefix(std::string_view run_directory, std::string_view job_id) {
  return fmt::format("{}/watch-{}-", run_directory, job_id);
}

void preload_watch_library(Variables& variables) {
  std::string& libraries = variables["LD_PRELOAD"];
  libraries = ahead_in_path(path_of_program("libconvene-watch.so"), libraries);
}

std::string take_watch_record(const std::string& prefix, Rank rank) {
  const std::string record = prefix + std::to_string(rank);
  const std::string backtrace = read_file(record + ".crash", 4 * limits::kKiB).value_or("");
  unlink(record.c_str());
  unlink((record + ".crash").c_str());
  return printable_lines(trim(backtrace));
}

}  // namespace convene::exec
