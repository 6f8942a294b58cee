noinst_LIBRARIES += libtraffic.a
nodist_libtraffic_a_SOURCES = \
  merged/client/traffic.cpp \
  merged/client/traffic/report.cpp

unit_test_sources += \
  test/unit/traffic_check_test.cpp \
  test/unit/traffic_load_test.cpp \
  test/unit/traffic_options_test.cpp

if HAVE_UCX
pkglibexec_PROGRAMS += libexec/convene/convene-traffic
libexec_convene_convene_traffic_SOURCES = src/client/traffic/ranks/main.cpp
nodist_libexec_convene_convene_traffic_SOURCES = merged/client/traffic/ranks.cpp
libexec_convene_convene_traffic_LDADD = libtraffic.a libdisplay.a libcommon.a \
  libconvene-fabric.la libconvene.la
libexec_convene_convene_traffic_LDFLAGS = $(AM_LDFLAGS) \
  -Wl,-rpath,'$$ORIGIN'/$$($(relative_path)'$(pkglibexecdir)' '$(libdir)')
endif
