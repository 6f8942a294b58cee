noinst_LIBRARIES += libcli.a
nodist_libcli_a_SOURCES = \
  merged/client/cli/commands.cpp \
  merged/client/cli.cpp \
  merged/client/cli/doctor.cpp \
  merged/client/cli/jobs.cpp \
  merged/client/cli/kubernetes.cpp \
  merged/client/cli/launch.cpp \
  merged/client/cli/mpiexec.cpp \
  merged/client/cli/options.cpp \
  merged/client/cli/plan.cpp \
  merged/client/cli/state.cpp \
  merged/client/cli/streams.cpp \
  merged/client/cli/torchrun.cpp \
  merged/client/cli/tree.cpp

bin_PROGRAMS += bin/convene
bin_convene_SOURCES = src/client/cli/main.cpp
bin_convene_LDADD = libcli.a libtraffic.a libdisplay.a libcommon.a $(SODIUM_LIBS)
bin_convene_LDFLAGS = $(AM_LDFLAGS) $(START_PATH_LDFLAGS)

# Hard links, because the names must survive tools that resolve symbolic ones.
install-exec-hook:
	cd '$(DESTDIR)$(bindir)' && for name in convene-mpiexec convene-torchrun; do \
	  rm -f $$name && { ln convene $$name || cp -p convene $$name; } || exit; done
uninstall-hook:
	rm -f '$(DESTDIR)$(bindir)/convene-mpiexec' '$(DESTDIR)$(bindir)/convene-torchrun'

unit_test_sources += \
  test/unit/arguments_test.cpp \
  test/unit/line_merger_test.cpp \
  test/unit/signals_test.cpp \
  test/unit/state_test.cpp
