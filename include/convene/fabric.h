/* libconvene-fabric: remote memory and remote calls over UCX. See docs/reference/fabric.md.
 *
 * Every call but convene_fabric_close is thread-safe. A call returns CONVENE_OK or a negative
 * status, and after a failure convene_fabric_last_error says what happened. Time limits are in
 * milliseconds, or CONVENE_FOREVER.
 *
 * A struct that starts with struct_size may grow at its end. Zero it, and set that to its size,
 * even where the library fills in the rest. */
#ifndef CONVENE_FABRIC_H
#define CONVENE_FABRIC_H

#include <convene/convene.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct convene_fabric convene_fabric_t;
typedef struct convene_op convene_op_t;     /* an operation that this process started */
typedef struct convene_call convene_call_t; /* a request, as its handler sees it */

/* A rank of the job, or a number from CONVENE_FIRST_CONNECTION up that stands for a server. */
typedef uint32_t convene_peer_t;
#define CONVENE_FIRST_CONNECTION 0x80000000u
#define CONVENE_NO_RANK 0xffffffffu

#define CONVENE_MAX_MESSAGE ((size_t)1 << 30) /* bytes in a request or a reply */
#define CONVENE_MAX_PIECES 64                 /* buffers in a request or a reply */

/* The statuses of convene.h apply too. */
enum {
  CONVENE_ERR_PENDING = -100,     /* the wait ended, but the operation goes on */
  CONVENE_ERR_BOUNDS = -101,      /* an access outside its region */
  CONVENE_ERR_PEER_LOST = -102,   /* the peer cannot be reached, hung up or fell silent */
  CONVENE_ERR_NO_FUNCTION = -103, /* the peer has no handler for the function */
  CONVENE_ERR_HANDLER = -104,     /* the handler failed or threw */
  CONVENE_ERR_CANCELED = -105,    /* the endpoint was removed, or the fabric closed */
  CONVENE_ERR_BUSY = -106,        /* a bounded queue is full, here or at the peer */
  CONVENE_ERR_SHUTDOWN = -107,    /* the peer takes no more calls */
  CONVENE_ERR_UNSUPPORTED = -108, /* UCX here lacks the device or the memory type */
  CONVENE_ERR_ADDRESS = -109      /* the address cannot be resolved or listened on */
};

const char* convene_fabric_strerror(int status);
/* The cause of this thread's latest failure, with the peer's name. Lent until its next one. */
const char* convene_fabric_last_error(void);

typedef uint32_t convene_memory_t;
enum { CONVENE_MEMORY_HOST = 0, CONVENE_MEMORY_CUDA = 1 };

/* Like struct iovec it is passed in arrays, and never grows. */
typedef struct {
  void* data;
  size_t size;
  convene_memory_t memory;
} convene_buffer_t;

/* ---- Opening and closing ---- */

enum {
  CONVENE_FABRIC_CONNECT_ALL = 1, /* reach every rank while opening, not on first use */
  CONVENE_FABRIC_MANUAL = 2       /* no worker threads: waits and convene_fabric_progress drive */
};

/* Zero in a field asks for its default, which follows the semicolon. */
typedef struct {
  size_t struct_size;
  unsigned flags;
  const char* name;         /* ranks meet in fabrics of the same name; "default" */
  const char* devices;      /* as UCX_NET_DEVICES, such as "mlx5_0:1"; all */
  const char* transports;   /* as UCX_TLS, such as "tcp"; all */
  uint32_t workers;         /* UCX workers, each with a thread; 1 */
  uint32_t handler_threads; /* the most handlers that run at once; 4 */
  uint32_t batch;           /* operations that a worker takes in one turn; 128 */
  uint32_t queue_depth;     /* unfinished operations per worker, and requests per peer; 4096 */
  int32_t spin_us;          /* polling before a thread sleeps, or -1 for none; 50 */
  uint32_t silence_ms;      /* after which a peer that owes an answer is lost; 10000 */
  uint32_t setup_ms;        /* for a peer to open its fabric or register a region; 60000 */
  const void* secret;       /* 16 bytes or more: authenticate peers and encrypt calls; none */
  size_t secret_size;
  void* cuda_context;                            /* a CUcontext for the fabric's threads */
  void (*on_worker)(uint32_t worker, void* arg); /* runs first in each worker's thread */
  void* arg;
} convene_fabric_options_t;

/* Opens this rank's end, without waiting for the others. With a NULL client there are no ranks,
 * only servers and their clients. The client must outlive the fabric. `options` may be NULL. */
int convene_fabric_open(convene_t* client, const convene_fabric_options_t* options,
                        convene_fabric_t** fabric);
/* Shuts down, cancels this process's unfinished operations and frees the fabric and its regions. */
int convene_fabric_close(convene_fabric_t* fabric);
/* Takes one turn of every worker that is free, without sleeping. Returns how much it did, or 0. */
int convene_fabric_progress(convene_fabric_t* fabric);

/* ---- Operations ----
 *
 * A function with a last parameter `op` starts an operation and stores it there, or NULL if it
 * fails to. Given NULL for `op` it waits instead, and returns the operation's status. The data must
 * stay in place until the operation finishes; the arrays and names that describe it need not.
 * Operations in flight are not ordered. When the queue is full, starting one waits for room. */

/* The operation's status, or CONVENE_ERR_PENDING if it is unfinished. A limit of 0 only polls. */
int convene_op_wait(convene_op_t* op, int milliseconds);
/* Gives the operation up. The callback runs once, in whichever thread drives the worker, or at
 * once if the operation has finished; `op` is freed after it. It may start operations, but must
 * not wait. */
typedef void (*convene_op_callback_t)(convene_op_t* op, int status, void* arg);
int convene_op_then(convene_op_t* op, convene_op_callback_t callback, void* arg);
/* The reply of a finished call, lent until the operation is freed. `size` may be NULL. */
int convene_op_reply(const convene_op_t* op, const void** data, size_t* size);
/* An unfinished operation goes on, unobserved. */
void convene_op_free(convene_op_t* op);

/* ---- Remote memory ---- */

/* Publishes a region under a name. If region->data is NULL, zeroed memory is allocated and stored
 * there; that is the fastest kind between ranks of one host. */
int convene_fabric_register(convene_fabric_t* fabric, const char* name, convene_buffer_t* region);
/* Takes the keys back from every peer, after which no one touches the memory. */
int convene_fabric_deregister(convene_fabric_t* fabric, const char* name);
/* The first use of a peer's region waits, up to setup_ms, for the peer to register it. */
int convene_fabric_region_size(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                               uint64_t* size);

/* Writes the pieces one after another from `offset`. Finishes when they are at the target. */
int convene_fabric_put(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                       uint64_t offset, const convene_buffer_t* pieces, size_t count,
                       convene_op_t** op);
int convene_fabric_get(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                       uint64_t offset, const convene_buffer_t* pieces, size_t count,
                       convene_op_t** op);
/* Atomics act on an aligned 64-bit word of host memory. `previous` may be NULL. */
int convene_fabric_fetch_add(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                             uint64_t offset, uint64_t addend, uint64_t* previous,
                             convene_op_t** op);
int convene_fabric_compare_swap(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                                uint64_t offset, uint64_t expected, uint64_t desired,
                                uint64_t* previous, convene_op_t** op);

/* ---- Calls ---- */

/* Runs the peer's handler and brings back its reply. `op` is needed to read the reply. */
int convene_fabric_call(convene_fabric_t* fabric, convene_peer_t peer, uint32_t function,
                        const convene_buffer_t* pieces, size_t count, int milliseconds,
                        convene_op_t** op);
/* A one-way message: finishes when the handler has run. Receipts travel in batches. */
int convene_fabric_send(convene_fabric_t* fabric, convene_peer_t peer, uint32_t function,
                        const convene_buffer_t* pieces, size_t count, int milliseconds,
                        convene_op_t** op);

/* The handler runs in the worker's turn, not in a handler thread: faster, but it must not wait. */
enum { CONVENE_HANDLER_INLINE = 1 };

typedef struct {
  size_t struct_size;
  unsigned flags;
  /* Returns 0, or anything else to fail the call. Without convene_call_reply the reply is empty. */
  int (*run)(convene_call_t* call, void* arg);
  /* Optional: memory for a request of buffer->size bytes. Sets data and memory, and returns 0. */
  int (*allocate)(convene_buffer_t* buffer, void* arg);
  /* Optional: the library has finished with memory that `allocate` gave. */
  void (*release)(const convene_buffer_t* buffer, void* arg);
  void* arg;
} convene_handler_t;

/* A function has one handler, for the life of the fabric. A call that comes before it fails, so
 * fence, or listen, afterwards. */
int convene_fabric_handle(convene_fabric_t* fabric, uint32_t function,
                          const convene_handler_t* handler);

/* The whole request, and the same bytes in the pieces that the caller gave. */
convene_buffer_t convene_call_request(const convene_call_t* call);
size_t convene_call_piece_count(const convene_call_t* call);
convene_buffer_t convene_call_piece(const convene_call_t* call, size_t index);
/* The caller's rank, or CONVENE_NO_RANK for a server's client. */
uint32_t convene_call_rank(const convene_call_t* call);
/* What on_connect stored for this client. */
void* convene_call_session(const convene_call_t* call);
/* Sets the reply, which leaves when the handler returns. With `release` the pieces are lent until
 * it runs; without, those that lie outside the request are copied. */
int convene_call_reply(convene_call_t* call, const convene_buffer_t* pieces, size_t count,
                       void (*release)(void* arg), void* arg);
/* Gives the caller a reason, and returns CONVENE_ERR_HANDLER for the handler to return. */
int convene_call_fail(convene_call_t* call, const char* reason);

/* ---- Servers ---- */

typedef struct {
  size_t struct_size;
  const char* url;      /* "ucx://HOST:PORT" or "ucx://HOST:FIRST-LAST"; any address and port */
  const char* name;     /* published in the job, for convene_fabric_find; none */
  uint32_t max_clients; /* 1024 */
  /* Optional, and run in the turn of the client's worker. Anything but 0 refuses the client. */
  int (*on_connect)(const char* address, uint32_t worker, void** session, void* arg);
  /* Optional: an accepted client has gone, and its last handler has returned. */
  void (*on_disconnect)(void* session, void* arg);
  void* arg;
} convene_listen_options_t;

/* Offers the fabric's handlers and regions to clients. `options` may be NULL. */
int convene_fabric_listen(convene_fabric_t* fabric, const convene_listen_options_t* options);
/* Where clients can connect, lent until the fabric closes. Either pointer may be NULL. */
int convene_fabric_address(convene_fabric_t* fabric, const char** url, uint16_t* port);
/* Connects to a server by its URL, or by a name that it has published or soon will. The second
 * gives the name that long to appear, and then as long again, unless it is 0, to connect. */
int convene_fabric_connect(convene_fabric_t* fabric, const char* url, int milliseconds,
                           convene_peer_t* peer);
int convene_fabric_find(convene_fabric_t* fabric, const char* name, int milliseconds,
                        convene_peer_t* peer);
/* Refuses new clients and calls, then waits as convene_fabric_wait does. A handler passes 0. */
int convene_fabric_shutdown(convene_fabric_t* fabric, int milliseconds);
/* Waits until a shutdown has answered every call in flight, or gives CONVENE_ERR_PENDING. */
int convene_fabric_wait(convene_fabric_t* fabric, int milliseconds);

/* ---- Endpoints and counters ---- */

/* A round trip to the peer's worker, which makes the endpoint if there is none. */
int convene_fabric_ping(convene_fabric_t* fabric, convene_peer_t peer, int milliseconds,
                        convene_op_t** op);
/* Closes endpoints. Their operations finish with CONVENE_ERR_CANCELED; the next use reconnects. */
int convene_fabric_remove(convene_fabric_t* fabric, convene_peer_t peer);
int convene_fabric_remove_host(convene_fabric_t* fabric, const char* host);

typedef struct {
  size_t struct_size;
  char transport[32]; /* as UCX names it: "tcp", "rc_verbs", "sysv" */
  char device[64];    /* "eth0", "mlx5_0:1", "memory" */
} convene_path_t;

/* How this process reaches the peer. Makes the endpoint if there is none. */
int convene_fabric_path(convene_fabric_t* fabric, convene_peer_t peer, convene_path_t* path);

/* Totals over all workers since the fabric opened. */
typedef struct {
  size_t struct_size;
  uint64_t operations;     /* finished, failures included */
  uint64_t errors;         /* of those, the failures */
  uint64_t bytes_sent;     /* payload of puts, requests and replies */
  uint64_t bytes_received; /* payload of gets, requests and replies */
  uint64_t calls_served;
  uint64_t batches; /* turns that took operations from the queue */
  uint64_t batched; /* operations that those turns took */
  uint64_t largest_batch;
  uint64_t queue_wait_ns; /* summed over `batched` */
  uint64_t flushes;
  uint64_t flush_ns;       /* summed over `flushes` */
  uint64_t endpoints_made; /* by this process's operations, not by its peers' */
  uint64_t keys_unpacked;
} convene_fabric_counters_t;

int convene_fabric_counters(convene_fabric_t* fabric, convene_fabric_counters_t* counters);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
