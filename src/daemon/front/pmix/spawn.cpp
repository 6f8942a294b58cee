#include "daemon/front/pmix/spawn.h"

#include <algorithm>

#include "common/base/text.h"

namespace convene::pmix {
namespace {

wire::Program to_program(const Directives& job, const pmix_app_t& app) {
  const auto setting = [&](const char* key) {
    const std::string own = Directives(app.info, app.ninfo).text(key);
    return own.empty() ? job.text(key) : own;
  };
  wire::Program program{.argv = words_of(app.argv),
                        .count = static_cast<std::uint32_t>(std::max(app.maxprocs, 0)),
                        .env = words_of(app.env),
                        .directory = setting(PMIX_WDIR)};
  if (app.cmd != nullptr) {
    if (program.argv.empty()) program.argv.emplace_back();
    program.argv.front() = app.cmd;
  }
  if (program.directory.empty() && app.cwd != nullptr) program.directory = app.cwd;
  const std::string hosts = setting(PMIX_HOST);
  for (const std::string_view host : split(hosts, ',')) {
    if (!host.empty()) program.hosts.emplace_back(host);
  }
  return program;
}

}  // namespace

wire::Spawn to_spawn(Directives job, std::span<const pmix_app_t> apps) {
  wire::Spawn spawn;
  for (const pmix_app_t& app : apps) spawn.programs.push_back(to_program(job, app));
  return spawn;
}

}  // namespace convene::pmix
