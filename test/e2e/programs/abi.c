/* The numbers and layouts that compiled programs rely on. It only has to compile. */
#include <convene/fabric.h>

#define IS(name, value) _Static_assert((name) == (value), #name)

IS(CONVENE_OK, 0);
IS(CONVENE_ERR_INVALID, -1);
IS(CONVENE_ERR_NOT_FOUND, -2);
IS(CONVENE_ERR_SCOPE, -3);
IS(CONVENE_ERR_TIMEOUT, -4);
IS(CONVENE_ERR_RANK_GONE, -5);
IS(CONVENE_ERR_JOB_ENDING, -6);
IS(CONVENE_ERR_LIMIT, -7);
IS(CONVENE_ERR_EXISTS, -8);
IS(CONVENE_ERR_SPAWN, -9);
IS(CONVENE_ERR_PROTOCOL, -10);
IS(CONVENE_ERR_DENIED, -11);
IS(CONVENE_ERR_UNREACHABLE, -12);
IS(CONVENE_ERR_SYSTEM, -13);
IS(CONVENE_ERR_PENDING, -100);
IS(CONVENE_ERR_BOUNDS, -101);
IS(CONVENE_ERR_PEER_LOST, -102);
IS(CONVENE_ERR_NO_FUNCTION, -103);
IS(CONVENE_ERR_HANDLER, -104);
IS(CONVENE_ERR_CANCELED, -105);
IS(CONVENE_ERR_BUSY, -106);
IS(CONVENE_ERR_SHUTDOWN, -107);
IS(CONVENE_ERR_UNSUPPORTED, -108);
IS(CONVENE_ERR_ADDRESS, -109);

IS(CONVENE_LOCAL, 1);
IS(CONVENE_REMOTE, 2);
IS(CONVENE_GLOBAL, 3);
IS(CONVENE_COLLECT, 1);
IS(CONVENE_FOREVER, -1);
IS(CONVENE_FIRST_CONNECTION, 0x80000000);
IS(CONVENE_NO_RANK, 0xffffffff);
IS(CONVENE_MEMORY_HOST, 0);
IS(CONVENE_MEMORY_CUDA, 1);
IS(CONVENE_FABRIC_CONNECT_ALL, 1);
IS(CONVENE_FABRIC_MANUAL, 2);
IS(CONVENE_HANDLER_INLINE, 1);

#ifdef __LP64__
#define AT(field, offset) IS(offsetof(STRUCT, field), offset)
/* With no padding behind it, where a later field would read an old program's rubbish. */
#define LAST_AT(field, offset) \
  AT(field, offset);           \
  IS(sizeof(STRUCT), offset + sizeof(((STRUCT*)0)->field))

#define STRUCT convene_buffer_t
AT(size, 8);
AT(memory, 16);
IS(sizeof(STRUCT), 24);
#undef STRUCT

#define STRUCT convene_program_t
AT(count, 8);
AT(argv, 16);
AT(env, 24);
AT(directory, 32);
LAST_AT(hosts, 40);
#undef STRUCT

#define STRUCT convene_fabric_options_t
AT(flags, 8);
AT(name, 16);
AT(devices, 24);
AT(transports, 32);
AT(workers, 40);
AT(handler_threads, 44);
AT(batch, 48);
AT(queue_depth, 52);
AT(spin_us, 56);
AT(silence_ms, 60);
AT(setup_ms, 64);
AT(secret, 72);
AT(secret_size, 80);
AT(cuda_context, 88);
AT(on_worker, 96);
LAST_AT(arg, 104);
#undef STRUCT

#define STRUCT convene_handler_t
AT(flags, 8);
AT(run, 16);
AT(allocate, 24);
AT(release, 32);
LAST_AT(arg, 40);
#undef STRUCT

#define STRUCT convene_listen_options_t
AT(url, 8);
AT(name, 16);
AT(max_clients, 24);
AT(on_connect, 32);
AT(on_disconnect, 40);
LAST_AT(arg, 48);
#undef STRUCT

#define STRUCT convene_path_t
AT(transport, 8);
LAST_AT(device, 40);
#undef STRUCT

#define STRUCT convene_fabric_counters_t
AT(operations, 8);
AT(errors, 16);
AT(bytes_sent, 24);
AT(bytes_received, 32);
AT(calls_served, 40);
AT(batches, 48);
AT(batched, 56);
AT(largest_batch, 64);
AT(queue_wait_ns, 72);
AT(flushes, 80);
AT(flush_ns, 88);
AT(endpoints_made, 96);
LAST_AT(keys_unpacked, 104);
#endif
