#include "client/cli/plan/host_options.h"

#include "common/base/error.h"

namespace convene {

HostOptions read_host_options(const Arguments& arguments) {
  HostOptions options;
  options.lists = arguments.all("--hosts");
  options.files = arguments.all("--hostfile");
  options.excluded = arguments.all("--exclude");
  options.host_count = arguments.number("-N");
  options.launcher = arguments.choice("--launcher", options.launcher);
  options.rsh = arguments.text("--rsh");
  options.fanout = arguments.number("--fanout");
  options.dead_after = arguments.duration("--dead-after", options.dead_after);
  if (options.dead_after == 0) fail("--dead-after must be more than 0");
  return options;
}

}  // namespace convene
