// libpmix can neither adopt a listener nor be handed a connection. So this program defines three
// calls that libpmix makes, and the dynamic linker binds libpmix to them:
//
//   listen   replaces libpmix's socket, before it ever listens, with a counter of connections;
//   accept   takes the next connection that was handed over;
//   read     acknowledges at once, which saves every PMIx_Finalize a delayed ACK of 40 ms, and
//            hides the hang-up of a client that has finalized.
//
// libpmix 4, 5 and 6 make exactly these calls, but promise none of them. So each is checked.
#pragma once

#include <functional>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene::pmix {

// These throw, naming the library and the call. Before libpmix starts: it has all three looked up,
// and they are found here.
void check_calls_are_bound_here();
// Once it has started: it did call listen().
void check_listener_was_replaced();
// Once a client has come and gone: that client's connection was read with read().
void check_reads_came_here();

void hand_to_libpmix(Fd connection, Rank rank);

// libpmix strikes a client that hangs up from every open fence, even if it has finalized. When
// ranks run one program after another, such a fence belongs to the next program, and would end
// without this rank. So libpmix keeps a silent descriptor instead, until the job ends.
void hide_next_hang_up(Rank rank);
// `handler` runs on libpmix's thread, just before that sees a client hang up without finalizing.
void on_broken_connection(std::function<void(Rank)> handler);
// Breaks the connections of this rank that libpmix still holds, and gives whether there were any.
bool break_connections_of(Rank rank);

}  // namespace convene::pmix
