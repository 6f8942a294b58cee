#include "common/os/this_process.h"

#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

namespace convene {

std::string variable_or(const std::string& name, std::string_view otherwise) {
  const char* value = getenv(name.c_str());
  return std::string(value != nullptr && *value != '\0' ? value : otherwise);
}

bool ends_job(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

void raise_descriptor_limit() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
}

}  // namespace convene
