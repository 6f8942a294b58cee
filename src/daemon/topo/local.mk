noinst_LIBRARIES += libtopo.a
libtopo_a_SOURCES = \
  src/daemon/topo/bind.cpp \
  src/daemon/topo/claims.cpp \
  src/daemon/topo/cpus.cpp \
  src/daemon/topo/gpus.cpp \
  src/daemon/topo/machine.cpp \
  src/daemon/topo/seats.cpp

pkglibexec_PROGRAMS += libexec/convene/convene-topo
libexec_convene_convene_topo_SOURCES = src/daemon/topo/main.cpp src/daemon/topo/probe.cpp
libexec_convene_convene_topo_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
libexec_convene_convene_topo_LDADD = libtopo.a libcommon.a $(HWLOC_LIBS)
libexec_convene_convene_topo_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)

unit_test_sources += test/unit/topo_test.cpp
