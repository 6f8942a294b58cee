// What the fabric's test programs share. Each runs the cases named in its arguments, and prints
// "ok NAME" for each.
#pragma once

#include <unistd.h>

#include <atomic>
#include <convene/fabric.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <thread>

using namespace std::chrono_literals;
using convene::Buffer;
using convene::Call;
using convene::Completion;
using convene::Fabric;
using convene::FabricOptions;

// UCX can leak a few bytes of its own when an endpoint is closed in mid-transfer.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:ucs_malloc\nleak:ucs_calloc";
}
extern "C" const char* __lsan_default_options() {
  return "print_suppressions=0";
}

[[noreturn]] inline void die(int line, const std::string& what) {
  std::fprintf(stderr, "line %d: %s\n", line, what.c_str());
  _exit(1);
}

#define CHECK(condition) ((condition) ? void() : die(__LINE__, #condition))

// The statement must throw this status, with the fragment in its text.
#define CHECK_FAILS(statement, wanted, fragment)                                \
  do {                                                                          \
    try {                                                                       \
      statement;                                                                \
      die(__LINE__, "no failure from " #statement);                             \
    } catch (const convene::Exception& error) {                                 \
      if (error.status() != (wanted) || !std::strstr(error.what(), fragment)) { \
        die(__LINE__, std::to_string(error.status()) + ": " + error.what());    \
      }                                                                         \
    }                                                                           \
  } while (false)

#define AWAIT(condition)                                     \
  for (int tries = 0; !(condition); ++tries) {               \
    if (tries > 50'000) die(__LINE__, "never: " #condition); \
    usleep(1000);                                            \
  }

// Bytes in which a misplaced or repeated block of any size shows.
inline std::string pattern(uint64_t seed, size_t size) {
  std::string bytes(size + 8, '\0');
  uint64_t word = seed * 0x9e3779b97f4a7c15 + 1;
  for (char *at = bytes.data(), *end = at + size; at < end; at += 8) {
    word = word * 6364136223846793005 + 1442695040888963407;
    __builtin_memcpy(at, &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

// Either side of each size at which the library or UCX changes protocol.
inline std::vector<size_t> sizes() {
  std::vector<size_t> all = {0, 1, 7, 8, 93, 1024, 1025, 4096, 4097, 8256, 20'000, 65'537, 300'001};
  if (!getenv("SMALL")) all.insert(all.end(), {4 << 20, (9 << 20) + 3});
  return all;
}

inline void echo(Call& call) {
  call.reply(call.request());
}

inline std::map<std::string, void (*)()> cases;

#define CASE(name)                                 \
  void name();                                     \
  const auto name##_added = (cases[#name] = name); \
  void name()

inline int run_cases(int argc, char** argv, bool speak) try {
  for (int i = 1; i < argc; ++i) {
    cases.at(argv[i])();
    if (speak) std::printf("ok %s\n", argv[i]);
    std::fflush(stdout);
  }
  return 0;
} catch (const std::exception& error) {
  die(0, error.what());
}
