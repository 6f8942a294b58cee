pkglibexec_PROGRAMS += libexec/convene/convene-rendezvous libexec/convene/convene-resolve
libexec_convene_convene_rendezvous_SOURCES = src/daemon/rendezvous/main.cpp
nodist_libexec_convene_convene_rendezvous_SOURCES = merged/daemon/rendezvous.cpp
libexec_convene_convene_rendezvous_LDADD = $(bin_convened_LDADD)
libexec_convene_convene_rendezvous_LDFLAGS = $(AM_LDFLAGS) $(START_PATH_LDFLAGS)

libexec_convene_convene_resolve_SOURCES = src/daemon/resolve/main.cpp
libexec_convene_convene_resolve_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)
