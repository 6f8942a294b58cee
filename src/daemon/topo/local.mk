noinst_LIBRARIES += libtopo.a
nodist_libtopo_a_SOURCES = merged/daemon/topo.cpp

pkglibexec_PROGRAMS += libexec/convene/convene-topo
libexec_convene_convene_topo_SOURCES = src/daemon/topo/main.cpp
libexec_convene_convene_topo_LDADD = libtopo.a libcommon.a $(HWLOC_LIBS)
libexec_convene_convene_topo_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)

unit_test_sources += test/unit/topo_test.cpp
