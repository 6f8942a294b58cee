// C arguments, checked and turned into the client's types. All of these throw Failure.
#pragma once

#include <convene/convene.h>

#include "client/lib/failure.h"
#include "common/wire/rank_messages.h"

namespace convene::client {

template <class Target>
Target& required(Target* pointer, const char* name) {
  if (pointer == nullptr) refuse(Status::invalid, "'{}' is NULL", name);
  return *pointer;
}

// `what` is "key" or "name".
std::string_view checked_key(const char* key, const char* what);
std::string_view checked_bytes(const void* value, std::size_t size);
Scope checked_scope(const convene_scope_t& scope);
Rank checked_rank(Rank rank, std::uint32_t job_size);
Millis checked_timeout(int milliseconds);
// Whether the flags ask to collect.
bool checked_fence_flags(unsigned flags);
// Empty for the whole job.
RankSet checked_members(const Rank* ranks, std::size_t count, Rank own, std::uint32_t job_size);
wire::Spawn checked_spawn(const convene_program_t* programs, std::size_t count);

}  // namespace convene::client
