check_PROGRAMS += test/sim/simulate
TESTS += test/sim/simulate
test_sim_simulate_SOURCES = \
  test/sim/cluster.cpp \
  test/sim/main.cpp \
  test/sim/pool.cpp \
  test/sim/scale.cpp \
  test/sim/scenario.cpp
test_sim_simulate_LDADD = libcore.a libcommon.a

.PHONY: check-mutations
check-mutations: test/sim/simulate
	$(srcdir)/test/sim/mutate $(CXXCOMPILE) $(LDFLAGS)
