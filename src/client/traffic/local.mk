noinst_LIBRARIES += libtraffic.a
libtraffic_a_SOURCES = \
  src/client/traffic/diagnosis.cpp \
  src/client/traffic/histogram.cpp \
  src/client/traffic/load.cpp \
  src/client/traffic/options.cpp \
  src/client/traffic/patterns.cpp \
  src/client/traffic/quantities.cpp \
  src/client/traffic/report/bench_text.cpp \
  src/client/traffic/report/check_text.cpp \
  src/client/traffic/report/heat_map.cpp \
  src/client/traffic/report/json.cpp \
  src/client/traffic/report/plot.cpp \
  src/client/traffic/results.cpp \
  src/client/traffic/survey.cpp

unit_test_sources += \
  test/unit/traffic_check_test.cpp \
  test/unit/traffic_load_test.cpp \
  test/unit/traffic_options_test.cpp

if HAVE_UCX
pkglibexec_PROGRAMS += libexec/convene/convene-traffic
libexec_convene_convene_traffic_SOURCES = \
  src/client/traffic/ranks/follower.cpp \
  src/client/traffic/ranks/lead_bench.cpp \
  src/client/traffic/ranks/lead_check.cpp \
  src/client/traffic/ranks/live_line.cpp \
  src/client/traffic/ranks/mail.cpp \
  src/client/traffic/ranks/main.cpp \
  src/client/traffic/ranks/probe.cpp \
  src/client/traffic/ranks/station.cpp \
  src/client/traffic/ranks/team.cpp
libexec_convene_convene_traffic_LDADD = libtraffic.a libdisplay.a libcommon.a \
  libconvene-fabric.la libconvene.la
libexec_convene_convene_traffic_LDFLAGS = $(AM_LDFLAGS) \
  -Wl,-rpath,'$$ORIGIN'/$$($(relative_path)'$(pkglibexecdir)' '$(libdir)')
endif
