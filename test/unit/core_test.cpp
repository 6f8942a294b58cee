// Rules of the core that need no tree. test/sim has those that do.
#include "daemon/core/slots.h"
#include "unit.h"

using namespace convene;

TEST(a_spawn_goes_to_the_host_whose_name_fits_best) {
  const wire::TreeSpec tree{.hosts = {{.name = "n.east"}, {.name = "n.west"}, {.name = "m"}}};
  const auto host_for = [&](const char* name) {
    const wire::JobSpec spec{.programs = {{.count = 1, .hosts = {name}}}};
    return core::Slots(tree).place_on_least_busy(spec, 2).host_of(0);
  };
  ck_assert_uint_eq(host_for("n.west"), 1);
  ck_assert_uint_eq(host_for("n"), 0);
  ck_assert_uint_eq(host_for("M.example.org"), 2);
  ck_assert_uint_eq(host_for("localhost"), 2);
  ASSERT_FAILS(host_for("other"), "'other' is not one of the job's hosts");
}
