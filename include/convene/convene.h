/* libconvene: a rank's side of a parallel job. See docs/reference/api.md.
 *
 * Every call is thread-safe, and none exits, prints or raises SIGPIPE. A forked child may go on
 * using its parent's client. Outside a job, the process is a job of one. */
#ifndef CONVENE_CONVENE_H
#define CONVENE_CONVENE_H

#include <stddef.h>
#include <stdint.h>

#define CONVENE_VERSION_MAJOR 0
#define CONVENE_VERSION_MINOR 1
#define CONVENE_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
typedef struct convene_client convene_t; /* here `convene` is a namespace */
#else
typedef struct convene convene_t;
#endif
typedef struct convene_request convene_request_t;

/* Later versions may add statuses. Every failure is negative. */
enum {
  CONVENE_OK = 0,
  CONVENE_ERR_INVALID = -1,      /* a bad argument */
  CONVENE_ERR_NOT_FOUND = -2,    /* no such key, name or attribute, and there will be none */
  CONVENE_ERR_SCOPE = -3,        /* the key's scope hides it from this host */
  CONVENE_ERR_TIMEOUT = -4,      /* the time limit passed */
  CONVENE_ERR_RANK_GONE = -5,    /* a rank that the call needs has ended */
  CONVENE_ERR_JOB_ENDING = -6,   /* the job is being ended */
  CONVENE_ERR_LIMIT = -7,        /* past a stated limit */
  CONVENE_ERR_EXISTS = -8,       /* the name is already published */
  CONVENE_ERR_SPAWN = -9,        /* the new job could not be started */
  CONVENE_ERR_PROTOCOL = -10,    /* a malformed frame, or an unknown version or operation */
  CONVENE_ERR_DENIED = -11,      /* the daemon refused this process */
  CONVENE_ERR_UNREACHABLE = -12, /* the daemon cannot be reached, or has gone */
  CONVENE_ERR_SYSTEM = -13       /* out of memory, descriptors or threads */
};

typedef enum { CONVENE_LOCAL = 1, CONVENE_REMOTE = 2, CONVENE_GLOBAL = 3 } convene_scope_t;
enum { CONVENE_COLLECT = 1 };  /* fence flag: bring every rank's data to every host */
enum { CONVENE_FOREVER = -1 }; /* as a time limit */

#pragma GCC visibility push(default)

int convene_init(convene_t** client);
/* Commits, leaves the job and frees the client, even if it returns an error. */
int convene_finalize(convene_t* client);
/* Ends the job with that exit status. If it returns, the caller should exit. */
int convene_abort(convene_t* client, int status, const char* message);
const char* convene_strerror(int status);
/* More about this thread's latest failed call, such as which limit or which rank. */
const char* convene_last_error(void);

uint32_t convene_rank(const convene_t* client);
uint32_t convene_size(const convene_t* client);

int convene_put(convene_t* client, convene_scope_t scope, const char* key, const void* value,
                size_t size);
int convene_commit(convene_t* client);
/* Commits, then waits for the listed ranks; NULL, 0 is the whole job. */
int convene_fence(convene_t* client, const uint32_t* ranks, size_t count, unsigned flags);
/* Waits for the key to be committed. The value is lent until convene_finalize. Here and below,
 * `size` may be NULL. */
int convene_get(convene_t* client, uint32_t rank, const char* key, const void** value,
                size_t* size);

/* The time limit of this client's blocking calls, in milliseconds. The default is none. */
int convene_set_timeout(convene_t* client, int milliseconds);

/* Non-blocking calls give a request, which the caller must free. */
int convene_fence_nb(convene_t* client, const uint32_t* ranks, size_t count, unsigned flags,
                     convene_request_t** request);
int convene_get_nb(convene_t* client, uint32_t rank, const char* key, convene_request_t** request);
/* The request's status, or CONVENE_ERR_TIMEOUT while it is unfinished. A limit of 0 only tests. */
int convene_wait(convene_request_t* request, int milliseconds);
/* The value of a finished get or list of dead ranks, lent until convene_finalize. */
int convene_request_value(const convene_request_t* request, const void** value, size_t* size);
void convene_request_free(convene_request_t* request);
/* A descriptor that polls readable when a request may have finished, or a negative status. */
int convene_fd(convene_t* client);

/* An attribute of a rank or its job, as text lent until convene_finalize: "job", "size", "host",
 * "node_rank", "node_count", "local_rank", "local_size", "local_peers", "appnum" and others. */
int convene_attribute(convene_t* client, uint32_t rank, const char* name, const char** value);
int convene_attribute_u32(convene_t* client, uint32_t rank, const char* name, uint32_t* value);

/* The ranks that failed or were lost, in order. Stores at most `capacity`, and counts them all. */
int convene_dead_ranks(convene_t* client, uint32_t* ranks, size_t capacity, size_t* count);
/* A request that finishes once `at_least` ranks are in that list. Its value is text, as "1,3-5". */
int convene_dead_ranks_nb(convene_t* client, uint32_t at_least, convene_request_t** request);

/* Names are shared by a job, the jobs that it spawns, and the other jobs of its pool. */
int convene_publish(convene_t* client, const char* name, const void* value, size_t size);
int convene_unpublish(convene_t* client, const char* name);
/* Waits up to `milliseconds` for the name; with 0 a missing one is CONVENE_ERR_NOT_FOUND. */
int convene_lookup(convene_t* client, const char* name, int milliseconds, const void** value,
                   size_t* size);

/* A struct that starts with struct_size may grow at its end. Zero it, and set that to its size. */
typedef struct {
  size_t struct_size;      /* sizeof(convene_program_t) */
  uint32_t count;          /* ranks */
  const char* const* argv; /* ends with NULL */
  const char* const* env;  /* NAME=VALUE, added to the job's; ends with NULL, or is NULL */
  const char* directory;   /* NULL: the job's */
  const char* hosts;       /* NULL: the least busy of the job's; or a list such as "a,b" */
} convene_program_t;

/* Starts a new job and waits until its ranks run. Its id is lent until convene_finalize, and
 * `job` may be NULL. */
int convene_spawn(convene_t* client, const convene_program_t* programs, size_t count,
                  const char** job);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
