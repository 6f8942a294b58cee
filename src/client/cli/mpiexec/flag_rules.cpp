// The other launchers' flags, apart from those of flags.h.
#include "client/cli/mpiexec/rules.h"

namespace convene::mpiexec {

std::span<const Rule> flag_rules() {
  using enum Verdict;
  static constexpr Rule kRules[] = {
      // Programs and variables
      {"c", is_alias, "np"},
      {"wd", is_alias, "wdir"},
      {"app config", is_alias, "configfile"},
      {"gmca omca gomca prtemca", is_alias, "mca"},
      {"gpmixmca", is_alias, "pmixmca"},
      {"set-env", is_alias, "x"},
      {"genvexcl", is_alias, "unset-env"},
      {"info", is_alias, "version"},
      {"initial-errhandler=", means, "--genv=OMPI_MCA_mpi_initial_errhandler={}"},
      {"stream-buffering=", means, "--genv=OMPI_MCA_ompi_stream_buffering={}"},
      {"display-comm", means, "--genv=OMPI_MCA_ompi_display_comm=mpi_init"},
      {"display-comm-finalize", means, "--genv=OMPI_MCA_ompi_display_comm=mpi_finalize"},
      {"envall noprefix no-app-prefix runtime-options:fwd-environment", harmless},
      {"envnone", is_alias, "genvnone"},
      {"envlist", is_alias, "genvlist"},
      {"append-env prepend-env", refused, "give the whole value, as in -x PATH=/opt/bin:$PATH"},
      {"app-prefix app-pmix-prefix", refused, "use --prefix, or set LD_LIBRARY_PATH with -x"},
      {"am amca tune", refused, "give each setting with --mca, or with -x NAME=VALUE"},
      {"memory-alloc-kinds", refused, "give MPI_Session_init the info key mpi_memory_alloc_kinds"},
      {"ilp64 trace trace-* trace_* check check-mpi check_mpi aps mps prot", refused,
       "preload the library with -genv LD_PRELOAD, or put the tool before the program"},
      {"index-argv-by-rank", refused, "a wrapper script can run exec -a NAME-$CONVENE_RANK"},
      {"preload-binary preload-files set-cwd-to-session-dir hybrid-hosts", refused,
       "nothing is copied: use `convene run --ship`, or put the files at one path on every host"},
      {"file", refused, "put the programs and their flags in a -configfile"},
      {"pset", refused, "split MPI_COMM_WORLD by the attribute MPI_APPNUM"},

      // Hosts
      {"machine machines machinelist", is_alias, "machinefile"},
      {"hostlist hosts-group", is_alias, "hosts"},
      {"perhost grr", is_alias, "ppn"},
      {"skip-launch-node", is_alias, "nolocal"},
      {"bootstrap", is_alias, "launcher"},
      {"bootstrap-exec", is_alias, "launcher-exec"},
      {"bootstrap-exec-args=", means, "--rsh-args={}"},
      {"rr", means, "--ppn=1"},
      {"pernode", means, "--npernode=1"},
      {"rmk= demux= topolib= localhost= branch-count= "
       "pmi-port pmi-connect= pmi-aggregate pmi-noaggregate *able-hostname-propagation "
       "disable-x do-not-resolve novm use-regexp fwd-mpirun-port hetero-nodes set-sid "
       "enable-instant-on-support tmpdir= pmix-prefix= gpu-support= noconf",
       harmless},
      {"arch add-host add-hostfile max-vm-size order-nodes rankmap", refused,
       "list the hosts, in the order of the ranks, with -hosts or -f"},
      {"launch-agent", refused, "convene starts its own daemon; -launcher-exec can wrap ssh"},
      {"enable-x", refused, "use --mca plm_rsh_args -X"},
      {"dvm hnp ompi-server nameserver report-uri report-events system-server singleton "
       "keepalive continuous runtime-options:continuous",
       refused, kPoolAdvice},

      // Placement
      {"rf", is_alias, "rankfile"},
      {"cpu-list", is_alias, "cpu-set"},
      {"cpus-per-rank", is_alias, "cpus-per-proc"},
      {"binding", is_alias, "bind-to"},
      {"g", is_alias, "gpus-per-proc"},
      {"bynode", means, "--map-by=node"},
      {"byslot", means, "--map-by=slot"},
      {"bycore", means, "--map-by=core"},
      {"ppr=", means, "--map-by=ppr:{}"},
      {"bind-to-core", means, "--bind-to=core"},
      {"bind-to-socket", means, "--bind-to=socket"},
      {"do-not-launch runtime-options:donotlaunch", means, "--dry-run"},
      {"display-map display-devel-map display-diffable-map display-allocation "
       "display-devel-allocation display-topo print-rank-map display:map* display:bind* "
       "display:alloc*",
       means, "--report-bindings"},
      {"display= membind= output= runtime-options=", lists},
      {"rtos", is_alias, "runtime-options"},
      {"membind:none membind:firsttouch", harmless},
      {"membind:*", refused, "put numactl before the program"},
      {"display:*", refused, "--dry-run --json prints the placement, and lstopo the hardware"},
      {"cf cartofile", refused, kMapAdvice},
      {"cpu-bind", refused, "use -bind-to user:0+1,2+3, or set I_MPI_PIN_DOMAIN"},
      {"gpu-subdevs-per-proc", refused, "set ZE_AFFINITY_MASK in a wrapper script"},

      // Input and output
      {"s", is_alias, "stdin"},
      {"outfile", is_alias, "outfile-pattern"},
      {"errfile", is_alias, "errfile-pattern"},
      {"output-directory= output:dir= output:directory=", means, "--output-filename={}"},
      {"output:tag", means, "--tag-output"},
      {"output:rank", means, "--prepend-rank"},
      {"output:timestamp prepend-timestamp", means, "--timestamp-output"},
      {"output:merge*", means, "--merge-stderr-to-stdout"},
      {"output:nocopy", means, "--nocopy"},
      {"v verbose d debug-devel debug-daemons debug-daemons-file leave-session-attached "
       "show-progress no-ready-msg silent-abort ordered-output profile output:copy output:raw "
       "runtime-options:show-progress runtime-options:aggregate-help*",
       harmless},
      {"output:*", refused, "use --prepend-pattern, or --outfile-pattern and --errfile-pattern"},
      {"output-from", refused, "--outfile-pattern gives each rank a file of its own"},
      {"xml xml-file print-all-exitcodes report-child-jobs-separately", refused, kReportAdvice},
      {"report-pid", refused, "the shell's $! is the launcher's process id"},

      // Failures and debuggers
      {"runtime-options:timeout=", means, "--timeout={}"},
      {"enable-recovery runtime-options:recoverable runtime-options:error-nonzero-status=0", means,
       "--disable-auto-cleanup"},
      {"disable-recovery enable-auto-cleanup runtime-options:error-nonzero-status", harmless},
      {"max-restarts runtime-options:max-restarts runtime-options:autorestart", refused,
       kRestartAdvice},
      {"forward-signals", refused, "`convene kill --signal` sends the ranks any signal"},
      {"test-suicide", refused, "`convene kill` ends a job"},
      {"spawn-timeout", refused, "--timeout limits the whole job"},
      {"get-stack-traces report-state-on-timeout output-proctable stop-*", refused, kStacksAdvice},
      {"debug debugger tv xterm gdb gdb-args gdba gtool gtoolfile runtime-options:exec-agent",
       refused, kWrapperAdvice},
      {"runtime-options:*", refused, "see -disable-auto-cleanup, --timeout and --dry-run"},
  };
  return kRules;
}

}  // namespace convene::mpiexec
