noinst_LIBRARIES += libcli.a
libcli_a_SOURCES = \
  src/client/cli/commands/doctor.cpp \
  src/client/cli/commands/down.cpp \
  src/client/cli/commands/fabric.cpp \
  src/client/cli/commands/kill.cpp \
  src/client/cli/commands/kvs.cpp \
  src/client/cli/commands/logs.cpp \
  src/client/cli/commands/mpiexec.cpp \
  src/client/cli/commands/peers.cpp \
  src/client/cli/commands/ps.cpp \
  src/client/cli/commands/run.cpp \
  src/client/cli/commands/status.cpp \
  src/client/cli/commands/top.cpp \
  src/client/cli/commands/up.cpp \
  src/client/cli/commands/wait.cpp \
  src/client/cli/commands/why.cpp \
  src/client/cli/dispatch.cpp \
  src/client/cli/doctor/checkup.cpp \
  src/client/cli/doctor/findings.cpp \
  src/client/cli/doctor/probe.cpp \
  src/client/cli/doctor/program.cpp \
  src/client/cli/doctor/report.cpp \
  src/client/cli/jobs/history.cpp \
  src/client/cli/jobs/job_log.cpp \
  src/client/cli/jobs/job_view.cpp \
  src/client/cli/jobs/log_segments.cpp \
  src/client/cli/jobs/lookup.cpp \
  src/client/cli/jobs/standing.cpp \
  src/client/cli/jobs/state_directory.cpp \
  src/client/cli/jobs/subject.cpp \
  src/client/cli/launch/batch.cpp \
  src/client/cli/launch/launcher.cpp \
  src/client/cli/launch/post_mortem.cpp \
  src/client/cli/launch/progress.cpp \
  src/client/cli/launch/report.cpp \
  src/client/cli/launch/run_job.cpp \
  src/client/cli/launch/run_options.cpp \
  src/client/cli/launch/run_record.cpp \
  src/client/cli/launch/scorecard.cpp \
  src/client/cli/launch/signals.cpp \
  src/client/cli/launch/slurm_state.cpp \
  src/client/cli/launch/surroundings.cpp \
  src/client/cli/launch/timing.cpp \
  src/client/cli/mpiexec/mapping.cpp \
  src/client/cli/mpiexec/parameters.cpp \
  src/client/cli/mpiexec/program.cpp \
  src/client/cli/mpiexec/words.cpp \
  src/client/cli/options/arguments.cpp \
  src/client/cli/options/help.cpp \
  src/client/cli/plan/drawing.cpp \
  src/client/cli/plan/dry_run.cpp \
  src/client/cli/plan/exclusions.cpp \
  src/client/cli/plan/hardware.cpp \
  src/client/cli/plan/host_choice.cpp \
  src/client/cli/plan/host_options.cpp \
  src/client/cli/plan/plan.cpp \
  src/client/cli/plan/pool.cpp \
  src/client/cli/state/diagnosis.cpp \
  src/client/cli/state/explanation.cpp \
  src/client/cli/state/snapshot.cpp \
  src/client/cli/state/stacks.cpp \
  src/client/cli/state/usage.cpp \
  src/client/cli/streams/job_input.cpp \
  src/client/cli/streams/job_output.cpp \
  src/client/cli/streams/line_merger.cpp \
  src/client/cli/streams/sink.cpp \
  src/client/cli/streams/writer.cpp \
  src/client/cli/tree/control.cpp \
  src/client/cli/tree/discovery.cpp \
  src/client/cli/tree/inquiry.cpp \
  src/client/cli/tree/pool_claim.cpp \
  src/client/cli/tree/root_daemon.cpp \
  src/client/cli/tree/working_directory.cpp

bin_PROGRAMS += bin/convene
bin_convene_SOURCES = src/client/cli/main.cpp
bin_convene_LDADD = libcli.a libtraffic.a libdisplay.a libcommon.a
bin_convene_LDFLAGS = $(AM_LDFLAGS) $(START_PATH_LDFLAGS)

# A hard link, because the name must survive tools that resolve symbolic ones.
install-exec-hook:
	cd '$(DESTDIR)$(bindir)' && rm -f convene-mpiexec && \
	  { ln convene convene-mpiexec || cp -p convene convene-mpiexec; }
uninstall-hook:
	rm -f '$(DESTDIR)$(bindir)/convene-mpiexec'

unit_test_sources += \
  test/unit/arguments_test.cpp \
  test/unit/line_merger_test.cpp \
  test/unit/signals_test.cpp \
  test/unit/state_test.cpp
