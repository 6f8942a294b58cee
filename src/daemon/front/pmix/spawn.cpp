#include "daemon/front/pmix/spawn.h"

#include <algorithm>
#include <map>

#include "common/base/text.h"

namespace convene::pmix {
namespace {

const std::map<std::string_view, std::string_view> kInfoKeys = {
    {PMIX_WDIR, "wdir"},
    {PMIX_HOST, "host"},
    {PMIX_HOSTFILE, "hostfile"},
    {PMIX_ADD_HOST, "add-host"},
    {PMIX_ADD_HOSTFILE, "add-hostfile"},
    {PMIX_MAPBY, "map_by"},
    {PMIX_PPR, "ppr"},
    {PMIX_RANKBY, "rank_by"},
    {PMIX_BINDTO, "bind_to"},
    {"pmix.mapper", "mapper"},
    {PMIX_PREFIX, "ompi_prefix"},
    {PMIX_PRELOAD_BIN, "ompi_preload_binary"},
    {PMIX_PRELOAD_FILES, "ompi_preload_files"},
    {PMIX_STDIN_TGT, "ompi_stdin_target"}};

// These ask for what is done anyway, or are libpmix's own account of the caller.
constexpr std::string_view kNeedless[] = {PMIX_PERSONALITY,
                                          "pmix.nonpmi",
                                          PMIX_FWD_STDOUT,
                                          PMIX_FWD_STDERR,
                                          PMIX_FWD_STDDIAG,
                                          PMIX_USERID,
                                          PMIX_GRPID,
                                          PMIX_SPAWNED,
                                          PMIX_PARENT_ID,
                                          PMIX_REQUESTOR_IS_CLIENT,
                                          PMIX_REQUESTOR_IS_TOOL};

bool asks_for_nothing(const pmix_info_t& info) {
  const std::string_view key = info.key;
  if (key == PMIX_STDIN_TGT) {  // "none" is a rank that cannot be, and differs between versions
    return info.value.data.uint32 > PMIX_RANK_VALID && info.value.data.uint32 != PMIX_RANK_WILDCARD;
  }
  return (info.value.type == PMIX_BOOL && !info.value.data.flag) ||
         std::ranges::find(kNeedless, key) != std::end(kNeedless);
}

void add_info_keys(Directives directives, SpawnRequest::Info& keys, std::string& notes) {
  for (const pmix_info_t& info : directives.all()) {
    if (asks_for_nothing(info)) continue;
    const std::string_view attribute = info.key;
    if (const auto key = kInfoKeys.find(attribute); key != kInfoKeys.end()) {
      keys.emplace_back(key->second, Directives(&info, 1).text(attribute));
    } else if (attribute == PMIX_DISPLAY_MAP) {
      notes += "convene: in place of the spawn's info key 'display_map', see `convene ps`\n";
    } else {
      notes += ignored_key_text(attribute);
    }
  }
}

wire::Program to_program(const pmix_app_t& app) {
  wire::Program program{.argv = words_of(app.argv),
                        .count = static_cast<std::uint32_t>(std::max(app.maxprocs, 0)),
                        .env = words_of(app.env),
                        .directory = app.cwd != nullptr ? app.cwd : ""};
  if (app.cmd != nullptr) {
    if (program.argv.empty()) program.argv.emplace_back();
    program.argv.front() = app.cmd;
  }
  return program;
}

}  // namespace

SpawnRequest to_spawn(Directives job, std::span<const pmix_app_t> apps, std::string& notes) {
  SpawnRequest::Info common;
  add_info_keys(job, common, notes);
  SpawnRequest request;
  for (const pmix_app_t& app : apps) {
    request.spawn.programs.push_back(to_program(app));
    SpawnRequest::Info& keys = request.info.emplace_back();
    const Directives own(app.info, app.ninfo);
    add_info_keys(own, keys, notes);
    const SpawnRequest::Info own_keys = keys;
    for (const auto& pair : common) {
      if (std::ranges::count(own_keys, pair.first, &SpawnRequest::Info::value_type::first) == 0) {
        keys.push_back(pair);
      }
    }
  }
  return request;
}

}  // namespace convene::pmix
