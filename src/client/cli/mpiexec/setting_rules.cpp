// The MCA parameters and the variables that steer the other launchers. Those with no rule are read
// by the ranks' own MPI library, and reach it unchanged.
#include "client/cli/mpiexec/rules.h"

namespace convene::mpiexec {

// By Open MPI 4's names: prte_ is looked up as orte_, and plm_ssh_ as plm_rsh_.
std::span<const Rule> parameter_rules() {
  using enum Verdict;
  static constexpr Rule kRules[] = {
      // Reaching the hosts
      {"plm=rsh plm=ssh plm=^slurm plm_rsh_force_rsh plm_rsh_force_ssh", means, "--launcher=ssh"},
      {"plm_rsh_agent orte_rsh_agent orte_ssh_agent", means, "--rsh={}"},
      {"plm_rsh_args", means, "--rsh-args={}"},
      {"plm_rsh_no_tree_spawn", means, "--no-tree"},
      {"plm_slurm_args=--external-launcher plm_slurm_args=--cpu*bind=none", harmless},
      {"plm_slurm_args", refused, "srun also takes its options from SLURM_* variables"},
      {"plm_rsh_chdir orte_launch_agent", refused,
       "convene starts its own daemon; -launcher-exec can wrap ssh"},
      {"plm_rsh_pass_libpath", refused, "use --prefix, or set LD_LIBRARY_PATH with -x"},
      {"oob_tcp_*_ports", means, "--ports={}"},
      {"oob_tcp_*include orte_if_include", means, "--with-interfaces={}"},
      {"oob_tcp_*exclude orte_if_exclude", means, "--without-interfaces={}"},

      // Hosts and slots
      {"orte_default_hostfile=none orte_set_default_slots=cores", harmless},
      {"orte_default_hostfile", means, "--default-hostfile={}"},
      {"orte_default_dash_host", means, "--default-host={}"},
      {"orte_set_default_slots=hwthreads hwloc_base_use_hwthreads_as_cpus", means,
       "--use-hwthread-cpus"},
      {"orte_set_default_slots=sockets orte_set_default_slots=packages "
       "orte_set_default_slots=numa*",
       refused, "give a number, or use --map-by ppr:1:socket"},
      {"orte_set_default_slots", means, "--default-slots={}"},
      {"rmaps_base_no_schedule_local", means, "--nolocal"},
      {"rmaps_base_oversubscribe", means, "--oversubscribe"},
      {"rmaps_base_no_oversubscribe", means, "--nooversubscribe"},
      {"ras=^*", means, "--ignored-schedulers={}"},
      {"ras=simulator ras_simulator_* ras_testrm_* ras_base_multiplier ras_pbs_smp "
       "ras_slurm_enable_* ras_slurm_use_entire_allocation orte_allocation_required "
       "orte_max_vm_size orte_set_default_slots_override orte_soft_locations orte_strip_prefix",
       refused, "list the hosts and their slots with --host or --hostfile"},

      // Placement
      {"rmaps_base_mapping_policy rmaps_base_schedule_policy rmaps_default_mapping_policy mapby "
       "map_by",
       means, "--map-by={}"},
      {"rmaps_base_ranking_policy rmaps_default_ranking_policy rankby rank_by", means,
       "--rank-by={}"},
      {"hwloc_base_binding_policy hwloc_default_binding_policy bindto bind_to", means,
       "--bind-to={}"},
      {"hwloc_base_bind_to_core", means, "--bind-to=core"},
      {"hwloc_base_bind_to_socket", means, "--bind-to=socket"},
      {"hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list hwloc_default_cpu_list", means,
       "--cpu-set={}"},
      {"hwloc_*_mem_alloc_policy=local_only", means, "--membind"},
      {"rmaps=seq", means, "--map-by=seq"},
      {"rmaps_base_bynode", means, "--map-by=node"},
      {"rmaps_base_byslot", means, "--map-by=slot"},
      {"rmaps_base_bycore", means, "--map-by=core"},
      {"rmaps_base_pernode rmaps_ppr_pernode", means, "--npernode=1"},
      {"rmaps_*_n_pernode", means, "--npernode={}"},
      {"rmaps_*_n_persocket", means, "--map-by=ppr:{}:socket"},
      {"rmaps_*_pattern", means, "--map-by=ppr:{}"},
      {"rmaps_base_cpus_per_*", means, "--cpus-per-proc={}"},
      {"orte_rankfile rmaps_rank_file_path", means, "--rankfile={}"},
      {"rmaps_rank_file_physical", means, "--physical"},
      {"hwloc_base_report_bindings rmaps_base_display_* ras_base_display_* orte_display_* display",
       means, "--report-bindings"},
      {"orte_do_not_launch", means, "--dry-run"},
      {"hwloc_*_topo_file rmaps_base_topology", refused, "set HWLOC_XMLFILE"},
      {"rmaps_*_inherit rmaps_dist_device rmaps_resilient_fault_grp_file orte_daemon_cores",
       refused, kMapAdvice},

      // The ranks
      {"mca_base_env_list", means, "--env-list={}"},
      {"mca_base_env_list_delimiter mca_base_envar_file_prefix", refused,
       "give each variable with -x"},
      {"orte_fork_agent odls_base_exec_agent orte_xterm", refused, kWrapperAdvice},
      {"orte_set_max_sys_limits", refused, "set the limits with ulimit; they reach every host"},
      {"orte_tag_output iof_tag_output", means, "--tag-output"},
      {"orte_timestamp_output iof_timestamp_output", means, "--timestamp-output"},
      {"iof_base_redirect_app_stderr_to_stdout", means, "--merge-stderr-to-stdout"},
      {"orte_xml_* iof_xml_output orte_report_child_jobs_separately", refused, kReportAdvice},
      {"orte_abort_on_non_zero_status=0 state_base_error_non_zero_exit=0 orte_enable_recovery "
       "state_base_recoverable",
       means, "--disable-auto-cleanup"},
      {"orte_max_restarts state_base_max_restarts state_base_autorestart", refused, kRestartAdvice},
      {"orte_server orte_report_events state_base_continuous", refused, kPoolAdvice},
      {"orte_allowed_exit_without_sync state_base_notify_errors rtos runtime_options", refused,
       "-disable-auto-cleanup lets the other ranks outlive one that fails"},
      {"ess_*_forward_signals odls_base_signal_direct_children_only", refused,
       "`convene kill --signal` sends the ranks any signal"},
      {"odls_base_sigkill_timeout", refused, "use `convene run --grace`"},
      {"orte_startup_timeout", refused, "--timeout limits the whole job"},
      {"orte_output_debugger_proctable", refused, kStacksAdvice},

      // These would choose a part of Open MPI's launcher. A rank that saw them might not start.
      {"plm ras rmaps oob routed odls iof ess errmgr hwloc rtc schizo state grpcomm filem regx rml",
       harmless},
  };
  return kRules;
}

std::span<const Rule> variable_rules() {
  using enum Verdict;
  static constexpr Rule kRules[] = {
      {"HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE", means, "--default-hostfile={}"},
      {"I_MPI_HYDRA_HOSTS_GROUP", means, "--default-host={}"},
      {"I_MPI_PERHOST=allcores", harmless},
      {"I_MPI_PERHOST=all", means, "--use-hwthread-cpus"},
      {"I_MPI_PERHOST HYDRA_PPN", means, "--ppn={}"},
      {"HYDRA_BINDING", means, "--bind-to={}"},
      {"HYDRA_MAPPING", means, "--map-by={}"},
      {"HYDRA_MEMBIND=none HYDRA_MEMBIND=firsttouch HYDRA_ENV=all", harmless},
      {"HYDRA_MEMBIND", refused, "put numactl before the program"},
      {"HYDRA_ENV", means, "--genvnone"},
      {"HYDRA_CONFIG_FILE", refused, "give the flags on the line, or with -configfile"},

      // Slurm sets several of these in every job. convene finds an allocation by itself.
      {"*_BOOTSTRAP=ssh HYDRA_LAUNCHER=ssh", means, "--launcher=ssh"},
      {"*_BOOTSTRAP=rsh HYDRA_LAUNCHER=rsh", means, "--launcher=rsh"},
      {"*_BOOTSTRAP=fork HYDRA_LAUNCHER=fork", means, "--launcher=fork"},
      {"*_EXTRA_ARGS=--external-launcher", harmless},
      {"HYDRA_LAUNCHER_EXEC *_BOOTSTRAP_EXEC", means, "--rsh={}"},
      {"HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", means, "--rsh-args={}"},
      {"I_MPI_HYDRA_BRANCH_COUNT=0", means, "--no-tree"},
      {"HYDRA_IFACE I_MPI_HYDRA_IFACE", means, "--iface={}"},
      {"MPIEXEC_PORTRANGE MPIEXEC_PORT_RANGE I_MPI_PORT_RANGE", means, "--ports={}"},
      {"I_MPI_HYDRA_NAMESERVER", refused, kPoolAdvice},

      {"MPIEXEC_TIMEOUT=-1", harmless},
      {"MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT", means, "--timeout={}"},
      {"MPIEXEC_UNIVERSE_SIZE", means, "--usize={}"},
      {"MPIEXEC_PREFIX_DEFAULT", means, "--prepend-rank"},
      {"I_MPI_FAULT_CONTINUE I_MPI_FAULT_NODE_CONTINUE", means, "--disable-auto-cleanup"},
      {"I_MPI_JOB_STARTUP_TIMEOUT", refused, "--timeout limits the whole job"},
      {"*_TIMEOUT_SIGNAL I_MPI_JOB_ABORT_SIGNAL", refused,
       "ranks get SIGTERM, and SIGKILL later; `convene kill --signal` sends any other"},
      {"I_MPI_GTOOL HYDRA_USE_DDD HYDRA_USE_STRACE HYDRA_USE_VALGRIND", refused, kWrapperAdvice},

      // intel_pinning.cpp reads the first ones.
      {"I_MPI_PIN I_MPI_PIN_DOMAIN I_MPI_PIN_ORDER I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_CELL "
       "I_MPI_PIN_PROCS I_MPI_PIN_RESPECT_CPUSET I_MPI_PIN_RESPECT_HCA I_MPI_PIN_MODE "
       "I_MPI_PIN_INFO* I_MPI_PIN_MAP* I_MPI_PIN_UNIT",
       harmless},
      {"I_MPI_PIN_* I_MPI_ASYNC_PROGRESS_PIN", refused,
       "list each rank's CPUs in I_MPI_PIN_PROCESSOR_LIST, or as masks in I_MPI_PIN_DOMAIN"},
      {"I_MPI_BIND_NUMA I_MPI_BIND_ORDER I_MPI_HBW_POLICY I_MPI_HBM_POLICY", refused,
       "put numactl before the program"},
      {"I_MPI_OFFLOAD_CELL* I_MPI_OFFLOAD_DEVICE* I_MPI_OFFLOAD_DOMAIN* I_MPI_OFFLOAD_PIN", refused,
       "-gpus-per-proc N gives each rank its own GPUs"},
  };
  return kRules;
}

}  // namespace convene::mpiexec
