#include "common/wire/cause.h"

namespace convene::wire {
namespace {

constexpr const char* kCauseNames[] = {
    "",          "rank_failed", "abort",   "rank_left", "cannot_start",
    "host_lost", "interrupted", "timeout", "killed",    "failure"};

}  // namespace

const char* name_of(CauseKind kind) {
  return kCauseNames[static_cast<std::size_t>(kind)];
}

CauseKind cause_kind_named(std::string_view name) {
  for (std::size_t i = 0; i < std::size(kCauseNames); ++i) {
    if (name == kCauseNames[i]) return static_cast<CauseKind>(i);
  }
  return CauseKind::failure;
}

void Cause::fields(Fields& f) {
  std::string name = name_of(kind);
  f("kind", name)("status", status)("message", message)("job", job)("rank", rank)("host", host);
  if (name != name_of(kind)) kind = cause_kind_named(name);
}

}  // namespace convene::wire
