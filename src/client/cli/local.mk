noinst_LIBRARIES += libcli.a
libcli_a_SOURCES = \
  src/client/cli/arguments.cpp \
  src/client/cli/commands.cpp \
  src/client/cli/console.cpp \
  src/client/cli/control.cpp \
  src/client/cli/drawing.cpp \
  src/client/cli/dry_run.cpp \
  src/client/cli/fabric.cpp \
  src/client/cli/errands.cpp \
  src/client/cli/hardware.cpp \
  src/client/cli/help.cpp \
  src/client/cli/host_choice.cpp \
  src/client/cli/host_options.cpp \
  src/client/cli/plan.cpp \
  src/client/cli/root_daemon.cpp \
  src/client/cli/run.cpp

# The commands that show a job's state.
libcli_a_SOURCES += \
  src/client/cli/discovery.cpp \
  src/client/cli/history.cpp \
  src/client/cli/job_view.cpp \
  src/client/cli/json.cpp \
  src/client/cli/kill.cpp \
  src/client/cli/kvs.cpp \
  src/client/cli/peers.cpp \
  src/client/cli/ps.cpp \
  src/client/cli/screen.cpp \
  src/client/cli/status.cpp \
  src/client/cli/top.cpp \
  src/client/cli/why.cpp \
  src/client/cli/state/diagnosis.cpp \
  src/client/cli/state/explanation.cpp \
  src/client/cli/state/full_screen.cpp \
  src/client/cli/state/inquiry.cpp \
  src/client/cli/state/snapshot.cpp \
  src/client/cli/state/stacks.cpp \
  src/client/cli/state/usage.cpp

bin_PROGRAMS += bin/convene
bin_convene_SOURCES = src/client/cli/main.cpp
bin_convene_LDADD = libcli.a libtraffic.a libcommon.a
bin_convene_LDFLAGS = $(AM_LDFLAGS) $(START_PATH_LDFLAGS)

unit_test_sources += test/unit/state_test.cpp
