// Stands in for MPI's functions: records the call, and passes it on to the next definition.
//
// Both MPI_X and PMPI_X are defined. Open MPI's Fortran, MPICH's mpi_f08 and a tool that is linked
// into the program all go straight to PMPI_X. Of calls within calls, the outermost is recorded.
#include "watch/communicators.h"
#include "watch/crash.h"
#include "watch/functions.h"
#include "watch/library.h"
#include "watch/recording.h"

#define INLINE static inline __attribute__((always_inline))
#define EXPORT __attribute__((visibility("default")))

// The places of the arguments that matter, counting from 1; 0 where there is none.
struct Function {
  uint8_t number, arity, kind;
  uint8_t comm, peer, tag;
  uint8_t count, requests;  // that it waits for
  uint8_t flag;             // of a poll: whether it found anything
  uint8_t request, made;    // the request and the communicator that it makes
};

// An entry point, and the definition that it hides.
struct Symbol {
  void* next;
  const char* name;
};

#define UP_TO_0(each)
#define UP_TO_1(each) each(1)
#define UP_TO_2(each) UP_TO_1(each), each(2)
#define UP_TO_3(each) UP_TO_2(each), each(3)
#define UP_TO_4(each) UP_TO_3(each), each(4)
#define UP_TO_5(each) UP_TO_4(each), each(5)
#define UP_TO_6(each) UP_TO_5(each), each(6)
#define UP_TO_7(each) UP_TO_6(each), each(7)
#define UP_TO_8(each) UP_TO_7(each), each(8)
#define UP_TO_9(each) UP_TO_8(each), each(9)
#define UP_TO_10(each) UP_TO_9(each), each(10)
#define UP_TO_11(each) UP_TO_10(each), each(11)
#define UP_TO_12(each) UP_TO_11(each), each(12)
#define PARAMETER(place) Word word##place
#define ARGUMENT(place) word##place
#define ELEMENT(place) words[place]

INLINE int pass_on(const struct Function* function, void* next, const Word* words) {
#define CASE(arity) \
  case arity:       \
    return ((int (*)(UP_TO_##arity(PARAMETER)))next)(UP_TO_##arity(ELEMENT));
  switch (function->arity) {
    CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) CASE(12)
  }
  return ((int (*)(void))next)();
}

INLINE void note_collective(const struct Function* function, struct WatchCall* call) {
  if (!function->peer) call->peer = -1;
  struct WatchCommunicator* communicator = find_communicator(call->comm);
  call->number = communicator ? ++communicator->collectives : 0;
  if (communicator == NULL) return;
  communicator->latest[call->number % kWatchCollectives] =
      (struct WatchCollective){function->number, call->peer};
}

INLINE void note_requests(const struct Function* function, const Word* words,
                          struct WatchThread* thread) {
  const int count = function->count ? (int)words[function->count] : 1;
  // Bad arguments are for MPI to report.
  thread->awaited_count = count > 0 && words[function->requests] ? (uint32_t)count : 0;
  for (uint32_t index = 0; index < thread->awaited_count && index < kWatchAwaited; ++index) {
    thread->awaited[index] = handle_at(words[function->requests], index);
  }
}

INLINE void note_entry(const struct Function* function, const Word* words,
                       struct WatchThread* thread, struct WatchCall* call) {
  const enum WatchKind kind = function->kind;
  call->function = function->number;
  if (function->comm) call->comm = words[function->comm] & handle_mask;
  if (function->peer) call->peer = (int32_t)words[function->peer];
  if (function->tag) call->tag = (int32_t)words[function->tag];
  if (function->requests) note_requests(function, words, thread);
  if (kind == kWatchExchange) {
    call->send_peer = (int32_t)words[4];
    call->send_tag = (int32_t)words[5];
  }
  if (kind == kWatchCollective || kind == kWatchDuplicate || kind == kWatchDerive) {
    note_collective(function, call);
  }
  // Afterwards another thread could have been given the same handle.
  if (kind == kWatchFree && words[1]) forget_communicator(handle_at(words[1], 0));
}

INLINE void note_success(const struct Function* function, const Word* words,
                         const struct WatchCall* call) {
  if (function->request) {
    const Word handle = handle_at(words[function->request], 0);
    watch_file->requests[watch_hash(handle)] = (struct WatchRequest){handle, *call};
  }
  if (function->made) {
    add_communicator(handle_at(words[function->made], 0), function->comm ? call->comm : 0,
                     function->kind, function->number);
  }
  if (function->kind == kWatchRename) rename_communicator(call->comm, (const char*)words[2]);
  if (function->kind == kWatchInit) {
    describe_library(watch_file);
    add_first_communicators();
    catch_crashes();
  }
}

// MPI_Test says yes for a request that was completed long ago, and a loop may go on asking.
INLINE bool has_found(const struct Function* function, const Word* words,
                      const struct WatchThread* thread) {
  return *(const int*)words[function->flag] > 0 &&
         (function->number != kWatchMpiTest || thread->awaited[0] != watch_file->null_request);
}

// The reader trusts only what stays the same for a while, so the stores need no fences.
INLINE int record_call(const struct Function* function, void* next, const Word* words,
                       struct WatchThread* thread) {
  const uint64_t entered = thread->calls | 1;
  struct WatchCall* call = &thread->history[entered / 2 % kWatchHistory];
  note_entry(function, words, thread, call);
  if (!function->flag) thread->calls = entered;
  thread->frame = (Word)__builtin_dwarf_cfa();
  const int result = pass_on(function, next, words);
  if (result == 0) note_success(function, words, call);
  thread->frame = 0;
  if (!function->flag) {
    ++thread->calls;
  } else if (result != 0 || has_found(function, words, thread)) {
    thread->calls = entered + 1;
  }
  return result;
}

// A call that is not deeper in the stack is not within the recorded one. That one was left by an
// exception or longjmp from an error handler.
INLINE bool is_within_call(const struct WatchThread* thread) {
  return thread->frame > (Word)__builtin_dwarf_cfa();
}

static __attribute__((noinline)) int watch(const struct Function* function, struct Symbol* symbol,
                                           const Word* words) {
  void* next = __atomic_load_n(&symbol->next, __ATOMIC_RELAXED);
  if (next == NULL) {
    next = find_next(symbol->name);
    if (next == NULL) return 1;  // a weak reference led here in a program without MPI
    __atomic_store_n(&symbol->next, next, __ATOMIC_RELAXED);
  }
  if (function->kind == kWatchInit) start_recording();
  place_thread();
  if (is_within_call(watch_thread)) return pass_on(function, next, words);
  return record_call(function, next, words, watch_thread);
}

// The names get a version that is not the default. The loader binds a program's calls to it, but
// dlsym passes it over, so a program that asks whether MPI is there gets the true answer.
#define DEFINE_GENERAL(symbol, name, arity, entry)            \
  static struct Symbol symbol##_symbol = {NULL, #symbol};     \
  __attribute__((noinline)) entry(UP_TO_##arity(PARAMETER)) { \
    const Word words[] = {0, UP_TO_##arity(ARGUMENT)};        \
    return watch(&k##name, &symbol##_symbol, words);          \
  }                                                           \
  __asm__(".symver watched_" #symbol ", " #symbol "@CONVENE_WATCH");

#define DEFINE_OTHER(symbol, name, arity) \
  DEFINE_GENERAL(symbol, name, arity, EXPORT int watched_##symbol)

#define DEFINE_HOT(symbol, name, arity)                                      \
  DEFINE_GENERAL(symbol, name, arity, static int general_##symbol)           \
  EXPORT int watched_##symbol(UP_TO_##arity(PARAMETER)) {                    \
    void* next = __atomic_load_n(&symbol##_symbol.next, __ATOMIC_RELAXED);   \
    if (__builtin_expect(next == NULL || is_within_call(watch_thread), 0)) { \
      return general_##symbol(UP_TO_##arity(ARGUMENT));                      \
    }                                                                        \
    const Word words[] = {0, UP_TO_##arity(ARGUMENT)};                       \
    return record_call(&k##name, next, words, watch_thread);                 \
  }

#define DESCRIBE(name, arity, ...) \
  static const struct Function k##name = {kWatchMpi##name, arity, .kind = __VA_ARGS__};
#define HOT(name, arity, ...) \
  DEFINE_HOT(MPI_##name, name, arity) DEFINE_HOT(PMPI_##name, name, arity)
#define OTHER(name, arity, ...) \
  DEFINE_OTHER(MPI_##name, name, arity) DEFINE_OTHER(PMPI_##name, name, arity)

WATCH_FUNCTIONS(DESCRIBE)
WATCH_HOT_FUNCTIONS(HOT)
WATCH_OTHER_FUNCTIONS(OTHER)

// AddressSanitizer refuses to start behind a preloaded library, in case that one defines malloc.
EXPORT const char* __asan_default_options(void) {
  return "verify_asan_link_order=0";
}
