noinst_LIBRARIES += libdaemon.a libcore.a
libcore_a_SOURCES = \
  src/daemon/core/attributes.cpp \
  src/daemon/core/causes.cpp \
  src/daemon/core/fences.cpp \
  src/daemon/core/gets.cpp \
  src/daemon/core/head.cpp \
  src/daemon/core/head_batches.cpp \
  src/daemon/core/head_faults.cpp \
  src/daemon/core/head_jobs.cpp \
  src/daemon/core/hidden_waits.cpp \
  src/daemon/core/job.cpp \
  src/daemon/core/names.cpp \
  src/daemon/core/node.cpp \
  src/daemon/core/requests.cpp \
  src/daemon/core/site.cpp \
  src/daemon/core/slots.cpp \
  src/daemon/core/store.cpp \
  src/daemon/core/tree_shape.cpp \
  src/daemon/core/waits.cpp
unit_test_sources += test/unit/core_test.cpp
libdaemon_a_SOURCES = \
  src/daemon/exec/binder.cpp \
  src/daemon/exec/children.cpp \
  src/daemon/exec/environment.cpp \
  src/daemon/exec/errand.cpp \
  src/daemon/exec/job_runner.cpp \
  src/daemon/exec/lifeline.cpp \
  src/daemon/exec/mpi/family.cpp \
  src/daemon/exec/mpi/linkage.cpp \
  src/daemon/exec/mpi/pmix_host.cpp \
  src/daemon/exec/mpi/segments.cpp \
  src/daemon/exec/mpi/support.cpp \
  src/daemon/exec/mpi/watch.cpp \
  src/daemon/exec/orphans.cpp \
  src/daemon/exec/oom_watch.cpp \
  src/daemon/exec/process.cpp \
  src/daemon/exec/rank_input.cpp \
  src/daemon/exec/rank_output.cpp \
  src/daemon/exec/rank_start.cpp \
  src/daemon/exec/run_directory.cpp \
  src/daemon/exec/warden.cpp \
  src/daemon/front/native.cpp \
  src/daemon/front/peer.cpp \
  src/daemon/front/peers.cpp \
  src/daemon/front/pmi1.cpp \
  src/daemon/front/pmi2.cpp \
  src/daemon/front/pmi_common.cpp \
  src/daemon/front/turnstile.cpp \
  src/daemon/front/yielder.cpp \
  src/daemon/net/bootstrap.cpp \
  src/daemon/net/cipher.cpp \
  src/daemon/net/gate.cpp \
  src/daemon/net/join.cpp \
  src/daemon/net/link.cpp \
  src/daemon/net/srun.cpp \
  src/daemon/net/ssh.cpp \
  src/daemon/net/tree.cpp

bin_PROGRAMS += bin/convened
bin_convened_SOURCES = \
  src/daemon/app/daemon.cpp \
  src/daemon/app/departure.cpp \
  src/daemon/app/main.cpp \
  src/daemon/app/options.cpp \
  src/daemon/app/own_signals.cpp \
  src/daemon/app/queries.cpp \
  src/daemon/app/reports.cpp \
  src/daemon/app/slurm_signals.cpp
bin_convened_LDADD = libdaemon.a libcore.a libpmixgate.a libcommon.a $(EVENT_LIBS) $(SODIUM_LIBS)
bin_convened_LDFLAGS = $(AM_LDFLAGS) $(START_PATH_LDFLAGS)
unit_test_sources += test/unit/cipher_test.cpp test/unit/exec_test.cpp
