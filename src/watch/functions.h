// The MPI functions that are watched, as X(name, number of arguments, kind, places...). The places
// say which arguments matter, counting from 1.
//
// All are in MPI 3.0. A newer one would look present, to a weak reference, in a library that lacks
// it.
#pragma once

enum WatchKind {
  kWatchOther,
  kWatchInit,
  kWatchFinalize,
  kWatchSend,
  kWatchReceive,
  kWatchProbe,
  kWatchExchange,
  kWatchCollective,
  kWatchWait,
  kWatchDuplicate,  // makes a communicator with the same members
  kWatchDerive,     // makes one with some of them
  kWatchSubgroup,   // the same, but only the new members call it
  kWatchBridge,     // makes one whose members may be in other jobs
  kWatchFree,
  kWatchRename,
};

#define WATCH_MESSAGE .peer = 4, .tag = 5, .comm = 6

// These get code of their own, as they decide a program's latency.
#define WATCH_HOT_FUNCTIONS(X)                            \
  X(Send, 6, kWatchSend, WATCH_MESSAGE)                   \
  X(Recv, 7, kWatchReceive, WATCH_MESSAGE)                \
  X(Isend, 7, kWatchSend, WATCH_MESSAGE, .request = 7)    \
  X(Irecv, 7, kWatchReceive, WATCH_MESSAGE, .request = 7) \
  X(Wait, 2, kWatchWait, .requests = 1)                   \
  X(Waitall, 3, kWatchWait, .count = 1, .requests = 2)    \
  X(Sendrecv, 12, kWatchExchange, .peer = 9, .tag = 10, .comm = 11)

// A collective and its nonblocking twin, whose last argument is the request.
#define WATCH_COLLECTIVE(X, name, twin, arity, twin_arity, root_place) \
  X(name, arity, kWatchCollective, .comm = arity, .peer = root_place)  \
  X(twin, twin_arity, kWatchCollective, .comm = arity, .peer = root_place, .request = twin_arity)

#define WATCH_OTHER_FUNCTIONS(X)                                            \
  X(Init, 2, kWatchInit)                                                    \
  X(Init_thread, 4, kWatchInit)                                             \
  X(Finalize, 0, kWatchFinalize)                                            \
  X(Ssend, 6, kWatchSend, WATCH_MESSAGE)                                    \
  X(Bsend, 6, kWatchSend, WATCH_MESSAGE)                                    \
  X(Rsend, 6, kWatchSend, WATCH_MESSAGE)                                    \
  X(Issend, 7, kWatchSend, WATCH_MESSAGE, .request = 7)                     \
  X(Ibsend, 7, kWatchSend, WATCH_MESSAGE, .request = 7)                     \
  X(Irsend, 7, kWatchSend, WATCH_MESSAGE, .request = 7)                     \
  X(Send_init, 7, kWatchSend, WATCH_MESSAGE, .request = 7)                  \
  X(Ssend_init, 7, kWatchSend, WATCH_MESSAGE, .request = 7)                 \
  X(Bsend_init, 7, kWatchSend, WATCH_MESSAGE, .request = 7)                 \
  X(Rsend_init, 7, kWatchSend, WATCH_MESSAGE, .request = 7)                 \
  X(Recv_init, 7, kWatchReceive, WATCH_MESSAGE, .request = 7)               \
  X(Sendrecv_replace, 9, kWatchExchange, .peer = 6, .tag = 7, .comm = 8)    \
  X(Probe, 4, kWatchProbe, .peer = 1, .tag = 2, .comm = 3)                  \
  X(Mprobe, 5, kWatchReceive, .peer = 1, .tag = 2, .comm = 3)               \
  X(Iprobe, 5, kWatchProbe, .peer = 1, .tag = 2, .comm = 3, .flag = 4)      \
  X(Improbe, 6, kWatchReceive, .peer = 1, .tag = 2, .comm = 3, .flag = 4)   \
  X(Mrecv, 5, kWatchOther)                                                  \
  X(Imrecv, 5, kWatchOther, .request = 5)                                   \
  X(Waitany, 4, kWatchWait, .count = 1, .requests = 2)                      \
  X(Waitsome, 5, kWatchWait, .count = 1, .requests = 2)                     \
  X(Test, 3, kWatchWait, .requests = 1, .flag = 2)                          \
  X(Testall, 4, kWatchWait, .count = 1, .requests = 2, .flag = 3)           \
  X(Testany, 5, kWatchWait, .count = 1, .requests = 2, .flag = 4)           \
  X(Testsome, 5, kWatchWait, .count = 1, .requests = 2, .flag = 3)          \
  WATCH_COLLECTIVE(X, Barrier, Ibarrier, 1, 2, 0)                           \
  WATCH_COLLECTIVE(X, Bcast, Ibcast, 5, 6, 4)                               \
  WATCH_COLLECTIVE(X, Reduce, Ireduce, 7, 8, 6)                             \
  WATCH_COLLECTIVE(X, Allreduce, Iallreduce, 6, 7, 0)                       \
  WATCH_COLLECTIVE(X, Gather, Igather, 8, 9, 7)                             \
  WATCH_COLLECTIVE(X, Gatherv, Igatherv, 9, 10, 8)                          \
  WATCH_COLLECTIVE(X, Scatter, Iscatter, 8, 9, 7)                           \
  WATCH_COLLECTIVE(X, Scatterv, Iscatterv, 9, 10, 8)                        \
  WATCH_COLLECTIVE(X, Allgather, Iallgather, 7, 8, 0)                       \
  WATCH_COLLECTIVE(X, Allgatherv, Iallgatherv, 8, 9, 0)                     \
  WATCH_COLLECTIVE(X, Alltoall, Ialltoall, 7, 8, 0)                         \
  WATCH_COLLECTIVE(X, Alltoallv, Ialltoallv, 9, 10, 0)                      \
  WATCH_COLLECTIVE(X, Alltoallw, Ialltoallw, 9, 10, 0)                      \
  WATCH_COLLECTIVE(X, Reduce_scatter, Ireduce_scatter, 6, 7, 0)             \
  WATCH_COLLECTIVE(X, Reduce_scatter_block, Ireduce_scatter_block, 6, 7, 0) \
  WATCH_COLLECTIVE(X, Scan, Iscan, 6, 7, 0)                                 \
  WATCH_COLLECTIVE(X, Exscan, Iexscan, 6, 7, 0)                             \
  WATCH_COLLECTIVE(X, Neighbor_allgather, Ineighbor_allgather, 7, 8, 0)     \
  WATCH_COLLECTIVE(X, Neighbor_allgatherv, Ineighbor_allgatherv, 8, 9, 0)   \
  WATCH_COLLECTIVE(X, Neighbor_alltoall, Ineighbor_alltoall, 7, 8, 0)       \
  WATCH_COLLECTIVE(X, Neighbor_alltoallv, Ineighbor_alltoallv, 9, 10, 0)    \
  WATCH_COLLECTIVE(X, Neighbor_alltoallw, Ineighbor_alltoallw, 9, 10, 0)    \
  X(Comm_dup, 2, kWatchDuplicate, .comm = 1, .made = 2)                     \
  X(Comm_dup_with_info, 3, kWatchDuplicate, .comm = 1, .made = 3)           \
  X(Comm_idup, 3, kWatchDuplicate, .comm = 1, .made = 2, .request = 3)      \
  X(Comm_split, 4, kWatchDerive, .comm = 1, .made = 4)                      \
  X(Comm_split_type, 5, kWatchDerive, .comm = 1, .made = 5)                 \
  X(Comm_create, 3, kWatchDerive, .comm = 1, .made = 3)                     \
  X(Cart_create, 6, kWatchDerive, .comm = 1, .made = 6)                     \
  X(Cart_sub, 3, kWatchDerive, .comm = 1, .made = 3)                        \
  X(Graph_create, 6, kWatchDerive, .comm = 1, .made = 6)                    \
  X(Dist_graph_create, 9, kWatchDerive, .comm = 1, .made = 9)               \
  X(Dist_graph_create_adjacent, 10, kWatchDerive, .comm = 1, .made = 10)    \
  X(Comm_create_group, 4, kWatchSubgroup, .comm = 1, .made = 4)             \
  X(Intercomm_create, 6, kWatchBridge, .made = 6)                           \
  X(Intercomm_merge, 3, kWatchBridge, .made = 3)                            \
  X(Comm_spawn, 8, kWatchBridge, .made = 7)                                 \
  X(Comm_spawn_multiple, 9, kWatchBridge, .made = 8)                        \
  X(Comm_accept, 5, kWatchBridge, .made = 5)                                \
  X(Comm_connect, 5, kWatchBridge, .made = 5)                               \
  X(Comm_free, 1, kWatchFree)                                               \
  X(Comm_disconnect, 1, kWatchFree)                                         \
  X(Comm_set_name, 2, kWatchRename, .comm = 1)                              \
  X(Win_create, 6, kWatchCollective, .comm = 5)                             \
  X(Win_allocate, 6, kWatchCollective, .comm = 4)                           \
  X(Win_allocate_shared, 6, kWatchCollective, .comm = 4)                    \
  X(Win_fence, 2, kWatchOther)                                              \
  X(Win_lock, 4, kWatchOther)                                               \
  X(Win_unlock, 2, kWatchOther)                                             \
  X(Win_flush, 2, kWatchOther)                                              \
  X(Win_flush_all, 1, kWatchOther)                                          \
  X(Win_start, 3, kWatchOther)                                              \
  X(Win_complete, 1, kWatchOther)                                           \
  X(Win_wait, 1, kWatchOther)                                               \
  X(Win_free, 1, kWatchOther)                                               \
  X(Rput, 9, kWatchOther, .request = 9)                                     \
  X(Rget, 9, kWatchOther, .request = 9)                                     \
  X(Raccumulate, 10, kWatchOther, .request = 10)                            \
  X(Grequest_start, 5, kWatchOther, .request = 5)                           \
  X(File_open, 5, kWatchCollective, .comm = 1)                              \
  X(File_close, 1, kWatchOther)                                             \
  X(File_read_all, 5, kWatchOther)                                          \
  X(File_write_all, 5, kWatchOther)                                         \
  X(File_read_at_all, 6, kWatchOther)                                       \
  X(File_write_at_all, 6, kWatchOther)

#define WATCH_FUNCTIONS(X) WATCH_HOT_FUNCTIONS(X) WATCH_OTHER_FUNCTIONS(X)

#define WATCH_NUMBER(name, ...) kWatchMpi##name,
enum WatchFunction { kWatchNoFunction, WATCH_FUNCTIONS(WATCH_NUMBER) kWatchFunctionCount };
#undef WATCH_NUMBER
