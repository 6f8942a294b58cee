#pragma once

namespace convene {

// In a container this may be process 1, which inherits every orphan, and which the kernel shields
// from signals that it does not handle. If so, this forks and returns in the child alone. The
// parent reaps, passes signals on, and exits as the child does.
void leave_init_behind();

}  // namespace convene
