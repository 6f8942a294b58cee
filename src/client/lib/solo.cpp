#include "client/lib/solo.h"

#include <fmt/core.h>
#include <unistd.h>

#include "common/os/system.h"

namespace convene::client {
namespace {

wire::Reply not_found(std::string_view what, std::string_view name) {
  return {Status::not_found, fmt::format("there is no {} '{}'", what, name)};
}

wire::Reply text(std::string value) {
  return {.value = Bytes(std::move(value))};
}

}  // namespace

wire::Reply Solo::answer(const wire::Get& request) {
  return not_found("key", request.key);
}

wire::Reply Solo::answer(const wire::Attribute& request) {
  const std::string& name = request.name;
  for (const char* one : {"size", "universe_size", "node_count", "program_count", "local_size"}) {
    if (name == one) return text("1");
  }
  for (const char* zero : {"node_rank", "local_rank", "local_peers", "appnum"}) {
    if (name == zero) return text("0");
  }
  if (name == "job") return text(fmt::format("solo-{}", getpid()));
  if (name == "host") return text(host_name());
  if (name == "process_map") return text("(vector,(0,1,1))");
  return not_found("attribute", name);
}

wire::Reply Solo::answer(const wire::DeadRanks& request) {
  if (request.at_least == 0) return {};
  return {Status::not_found, "the job has no other ranks"};
}

wire::Reply Solo::answer(const wire::Spawn&) {
  return {Status::spawn_failed, "spawning needs a daemon: start this program with `convene run`"};
}

wire::Reply Solo::answer(const wire::Publish& request) {
  if (names_.size() >= limits::kNames) {
    return {Status::limit, fmt::format("at most {} names can be published", limits::kNames)};
  }
  if (names_.try_emplace(request.name, Bytes::copy_of(request.value.view())).second) return {};
  return {Status::exists, fmt::format("the name '{}' is already published", request.name)};
}

wire::Reply Solo::answer(const wire::Lookup& request) {
  const auto found = names_.find(request.name);
  if (found == names_.end()) return not_found("name", request.name);
  return {.value = found->second};
}

wire::Reply Solo::answer(const wire::Unpublish& request) {
  return names_.erase(request.name) != 0 ? wire::Reply{} : not_found("name", request.name);
}

}  // namespace convene::client
