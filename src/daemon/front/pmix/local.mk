# What needs no libpmix, and is tested without it.
noinst_LIBRARIES += libpmixgate.a
nodist_libpmixgate_a_SOURCES = merged/daemon/front/pmix/admission.cpp

unit_test_sources += test/unit/pmix_gate_test.cpp

if HAVE_PMIX
pkglibexec_PROGRAMS += libexec/convene/convene-pmix
libexec_convene_convene_pmix_SOURCES = src/daemon/front/pmix/main.cpp
nodist_libexec_convene_convene_pmix_SOURCES = merged/daemon/front/pmix.cpp
libexec_convene_convene_pmix_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS:-I%=-isystem %) $(HWLOC_CFLAGS)
libexec_convene_convene_pmix_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)
libexec_convene_convene_pmix_LDADD = libpmixgate.a libcommon.a $(PMIX_LIBS) $(HWLOC_LIBS) -ldl
endif
