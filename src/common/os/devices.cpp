#include "common/os/devices.h"

#include <unistd.h>

#include "common/os/fd.h"

namespace convene {

bool has_gpu() {
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/kfd", F_OK) == 0 ||
         !list_directory("/sys/class/accel").empty();
}

bool has_fabric_or_gpu() {
  for (const char* kind : {"infiniband", "cxi", "gni", "bxi"}) {
    if (!list_directory(std::string("/sys/class/") + kind).empty()) return true;
  }
  return has_gpu();
}

}  // namespace convene
