// libpmix can neither adopt a listener nor be handed a connection. So this program defines three
// calls that libpmix makes, and the dynamic linker binds libpmix to them:
//
//   listen   replaces libpmix's socket, before it ever listens, with a counter of connections;
//   accept   takes the next connection that was handed over;
//   read     acknowledges at once, which saves every PMIx_Finalize a delayed ACK of 40 ms, and
//            hides the hang-up of a client that has finalized.
//
// libpmix 4.2 and 5.0 make exactly these calls. test/e2e/test_pmix.py pins that.
#pragma once

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene::pmix {

// Whether libpmix, once started, has called the listen() above.
bool listener_was_replaced();
void hand_to_libpmix(Fd connection, Rank rank);

// libpmix strikes a client that hangs up from every open fence, even if it has finalized. When
// ranks run one program after another, such a fence belongs to the next program, and would end
// without this rank. So libpmix keeps a silent descriptor instead, until the job ends.
void hide_next_hang_up(Rank rank);

}  // namespace convene::pmix
