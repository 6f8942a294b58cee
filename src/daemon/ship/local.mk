noinst_LIBRARIES += libship.a
nodist_libship_a_SOURCES = merged/daemon/ship.cpp

pkglibexec_PROGRAMS += libexec/convene/convene-ship
libexec_convene_convene_ship_SOURCES = src/daemon/ship/main.cpp
libexec_convene_convene_ship_LDADD = libship.a libcommon.a $(SODIUM_LIBS)
libexec_convene_convene_ship_LDFLAGS = $(AM_LDFLAGS) $(START_PATH_LDFLAGS)
unit_test_sources += test/unit/ship_test.cpp
