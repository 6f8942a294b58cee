// A job to launch, as `convene run` and the other fronts describe it.
#pragma once

#include <optional>

#include "client/cli/launch/rendezvous_options.h"
#include "client/cli/launch/slurm_state.h"
#include "client/cli/options/arguments.h"
#include "client/cli/plan/plan.h"
#include "client/cli/streams/output_options.h"

namespace convene {

// One more rank, the last, that runs on this host whatever the host options say.
struct Leader {
  wire::Program program;
  // It explains its own abort, so the abort's message is not said, but only recorded as the job's
  // cause. This stands in for an empty one.
  std::string meaning_of_abort;
};

struct RunOptions {
  HostOptions hosts;
  // Set the programs (with -n, -x, --unset, --wdir and their own -H), name, binding, input, torch,
  // keep_going, grace and join_notice. The launcher adds its environment, directory and limits.
  wire::JobSpec job{
      .input = wire::InputMode::one_rank, .grace = default_grace(), .stall_notice = 120000};
  std::optional<Leader> leader;
  std::optional<RendezvousOptions> rendezvous;  // the same command is started on every host
  std::vector<std::string> shipped;             // the paths of --ship

  OutputOptions output;
  Millis timeout = kForever;  // 0 is no limit either, as for timeout(1)
  std::uint32_t max_restarts = 0;
  std::string report_path;

  std::string pool;
  RankSet array;
  bool detach = false;

  bool dry_run = false;
  bool report_bindings = false;  // draw_placement() goes to standard error before the job starts
  bool json = false;
  bool timing = false;
};

// What --stdin means.
void read_input_mode(const std::string& reader, wire::JobSpec& job);
// What -x means: "NAME=VALUE" as it is, and "NAME" with the value that it has here, if any.
void export_variable(std::string_view word, wire::Program& program);
void unset_variable(const std::string& name, wire::Program& program);
// What -H means: its lists are the whole job's, unless a later program has one, and then each is
// its program's own. `options.job` has a program for each of the `sections` already.
void assign_host_lists(const std::vector<Arguments>& sections, std::string_view option,
                       RunOptions& options);

}  // namespace convene
