# What needs no libpmix, and is tested without it.
noinst_LIBRARIES += libpmixgate.a
libpmixgate_a_SOURCES = \
  src/daemon/front/pmix/greeting.cpp \
  src/daemon/front/pmix/socket_owner.cpp

unit_test_sources += test/unit/pmix_gate_test.cpp

if HAVE_PMIX
pkglibexec_PROGRAMS += libexec/convene/convene-pmix
libexec_convene_convene_pmix_SOURCES = \
  src/daemon/front/pmix/agenda.cpp \
  src/daemon/front/pmix/callbacks.cpp \
  src/daemon/front/pmix/daemon_link.cpp \
  src/daemon/front/pmix/fences.cpp \
  src/daemon/front/pmix/gate.cpp \
  src/daemon/front/pmix/groups.cpp \
  src/daemon/front/pmix/info.cpp \
  src/daemon/front/pmix/interpose.cpp \
  src/daemon/front/pmix/main.cpp \
  src/daemon/front/pmix/modex.cpp \
  src/daemon/front/pmix/names.cpp \
  src/daemon/front/pmix/namespaces.cpp \
  src/daemon/front/pmix/server.cpp \
  src/daemon/front/pmix/spawn.cpp \
  src/daemon/front/pmix/topology.cpp
libexec_convene_convene_pmix_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS:-I%=-isystem %) $(HWLOC_CFLAGS)
libexec_convene_convene_pmix_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)
libexec_convene_convene_pmix_LDADD = libpmixgate.a libcommon.a $(PMIX_LIBS) $(HWLOC_LIBS)
endif
