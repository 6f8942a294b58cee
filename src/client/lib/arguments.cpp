#include "client/lib/arguments.h"

#include <algorithm>
#include <cstring>

#include "common/base/text.h"

namespace convene::client {
namespace {

// These keep a frame below limits::kRankItems.
constexpr std::size_t kMemberRanges = 100000;
constexpr std::size_t kSpawnWords = 100000;
constexpr std::size_t kSpawnPrograms = 4096;

std::vector<std::string> words_of(const char* const* list) {
  std::vector<std::string> words;
  for (; list != nullptr && *list != nullptr; ++list) words.emplace_back(*list);
  return words;
}

// A caller built with another version's header has structs of another size. What they lack is zero,
// and what they add must be.
convene_program_t program_at(const convene_program_t* programs, std::size_t index) {
  constexpr std::size_t kLargestPlausible = 4096;
  const std::size_t size = programs->struct_size;
  if (size < sizeof size || size > kLargestPlausible) {
    refuse(Status::invalid, "struct_size is {}; set it to the struct's size", size);
  }
  const std::string_view bytes(reinterpret_cast<const char*>(programs) + index * size, size);
  convene_program_t program{};
  if (bytes.find_first_not_of('\0', sizeof program) != bytes.npos) {
    refuse(Status::invalid, "a program has a field set that needs a newer libconvene");
  }
  bytes.copy(reinterpret_cast<char*>(&program), sizeof program);
  return program;
}

wire::Program checked_program(const convene_program_t& given) {
  wire::Program program{
      .argv = words_of(given.argv), .count = given.count, .env = words_of(given.env)};
  if (program.argv.empty()) refuse(Status::invalid, "a program to spawn has no 'argv'");
  if (program.count == 0) refuse(Status::invalid, "'count' is 0 for {}", program.argv[0]);
  if (given.directory != nullptr) program.directory = given.directory;
  for (const std::string_view host : split(given.hosts != nullptr ? given.hosts : "", ',')) {
    if (!trim(host).empty()) program.hosts.emplace_back(trim(host));
  }
  return program;
}

}  // namespace

std::string_view checked_key(const char* key, const char* what) {
  const std::size_t size = strnlen(&required(key, what), limits::kKey + 1);
  if (size == 0) refuse(Status::invalid, "the {} is empty", what);
  if (size > limits::kKey) refuse(Status::limit, "a {} has at most {} bytes", what, limits::kKey);
  return {key, size};
}

std::string_view checked_bytes(const void* value, std::size_t size) {
  if (size == 0) return "";
  return {&required(static_cast<const char*>(value), "value"), size};
}

Scope checked_scope(const convene_scope_t& scope) {
  // C may pass any number, which C++ may not read as the enumeration.
  unsigned number = 0;
  static_assert(sizeof number == sizeof scope);
  std::memcpy(&number, &scope, sizeof number);
  if (number < CONVENE_LOCAL || number > CONVENE_GLOBAL) {
    refuse(Status::invalid, "{} is not a scope", number);
  }
  return static_cast<Scope>(number);
}

Rank checked_rank(Rank rank, std::uint32_t job_size) {
  if (rank >= job_size) refuse(Status::invalid, "a job of {} has no rank {}", job_size, rank);
  return rank;
}

Millis checked_timeout(int milliseconds) {
  return milliseconds < 0 ? kForever : milliseconds;
}

bool checked_fence_flags(unsigned flags) {
  if ((flags & ~unsigned{CONVENE_COLLECT}) != 0) refuse(Status::invalid, "unknown fence flags");
  return flags != 0;
}

RankSet checked_members(const Rank* ranks, std::size_t count, Rank own, std::uint32_t job_size) {
  if (count == 0) return {};
  std::vector<Rank> sorted(&required(ranks, "ranks"), ranks + count);
  std::sort(sorted.begin(), sorted.end());
  RankSet members;
  for (const Rank rank : sorted) members.add(checked_rank(rank, job_size));
  if (!members.contains(own)) refuse(Status::invalid, "rank {} is not in its own fence", own);
  if (members.ranges().size() > kMemberRanges) {
    refuse(Status::limit, "a fence has at most {} runs of consecutive ranks", kMemberRanges);
  }
  return members.size() == job_size ? RankSet() : members;
}

wire::Spawn checked_spawn(const convene_program_t* programs, std::size_t count) {
  if (count == 0) refuse(Status::invalid, "there is no program to spawn");
  if (count > kSpawnPrograms) refuse(Status::limit, "at most {} programs", kSpawnPrograms);
  required(programs, "programs");
  wire::Spawn request;
  std::size_t words = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const wire::Program& program =
        request.programs.emplace_back(checked_program(program_at(programs, i)));
    words += program.argv.size() + program.env.size() + program.hosts.size();
  }
  if (words > kSpawnWords || wire::encode(request).size() > limits::kRankFrame) {
    refuse(Status::limit, "a spawn has at most {} words and {} bytes", kSpawnWords,
           limits::kRankFrame);
  }
  return request;
}

}  // namespace convene::client
