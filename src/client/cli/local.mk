noinst_LIBRARIES += libcli.a
libcli_a_SOURCES = \
  src/client/cli/arguments.cpp \
  src/client/cli/commands.cpp \
  src/client/cli/console.cpp \
  src/client/cli/control.cpp \
  src/client/cli/drawing.cpp \
  src/client/cli/hardware.cpp \
  src/client/cli/help.cpp \
  src/client/cli/host_choice.cpp \
  src/client/cli/host_options.cpp \
  src/client/cli/launch.cpp \
  src/client/cli/plan.cpp \
  src/client/cli/root_daemon.cpp \
  src/client/cli/run.cpp

bin_PROGRAMS += bin/convene
bin_convene_SOURCES = src/client/cli/main.cpp
bin_convene_LDADD = libcli.a libcommon.a
bin_convene_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LDFLAGS)
