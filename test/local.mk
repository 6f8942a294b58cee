if HAVE_CHECK
check_PROGRAMS += test/unit/unit-tests
TESTS += test/unit/unit-tests
test_unit_unit_tests_SOURCES = test/unit/main.cpp $(unit_test_sources)
test_unit_unit_tests_LDADD = $(unit_test_objects) $(noinst_LIBRARIES) libcli.a libdisplay.a libcommon.a \
  $(EVENT_LIBS) $(SODIUM_LIBS) $(HWLOC_LIBS) $(DW_LIBS) $(CHECK_LIBS)
endif
include test/sim/local.mk
