libcli_a_SOURCES += \
  src/client/cli/down.cpp \
  src/client/cli/job_log.cpp \
  src/client/cli/launch/batch.cpp \
  src/client/cli/launch/job_input.cpp \
  src/client/cli/launch/job_output.cpp \
  src/client/cli/launch/launcher.cpp \
  src/client/cli/launch/line_merger.cpp \
  src/client/cli/launch/post_mortem.cpp \
  src/client/cli/launch/progress.cpp \
  src/client/cli/launch/report.cpp \
  src/client/cli/launch/run_job.cpp \
  src/client/cli/launch/run_record.cpp \
  src/client/cli/launch/scorecard.cpp \
  src/client/cli/launch/signals.cpp \
  src/client/cli/launch/sink.cpp \
  src/client/cli/launch/slurm_state.cpp \
  src/client/cli/launch/surroundings.cpp \
  src/client/cli/launch/timing.cpp \
  src/client/cli/launch/writer.cpp \
  src/client/cli/log_segments.cpp \
  src/client/cli/logs.cpp \
  src/client/cli/pool.cpp \
  src/client/cli/up.cpp \
  src/client/cli/wait.cpp

unit_test_sources += test/unit/arguments_test.cpp test/unit/line_merger_test.cpp
