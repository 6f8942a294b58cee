pkglibexec_PROGRAMS += libexec/convene/convene-recorder libexec/convene/convene-relay
libexec_convene_convene_recorder_SOURCES = src/client/recorder/main.cpp
libexec_convene_convene_recorder_LDADD = $(bin_convene_LDADD)
libexec_convene_convene_recorder_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)

libexec_convene_convene_relay_SOURCES = src/client/relay/main.cpp
libexec_convene_convene_relay_LDADD = libcommon.a
libexec_convene_convene_relay_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)
