noinst_LIBRARIES += libinspect.a
nodist_libinspect_a_SOURCES = merged/daemon/inspect.cpp

pkglibexec_PROGRAMS += libexec/convene/convene-inspect
libexec_convene_convene_inspect_SOURCES = src/daemon/inspect/main.cpp
# forkpty is in libutil before glibc 2.34.
libexec_convene_convene_inspect_LDADD = libinspect.a libcommon.a $(DW_LIBS) -lutil
libexec_convene_convene_inspect_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)
