// What a job is, and how it ends.
#pragma once

#include "common/base/ids.h"
#include "common/wire/binding.h"
#include "common/wire/cause.h"
#include "common/wire/environment.h"

namespace convene::wire {

struct Entry {
  Scope scope = Scope::global;
  std::string key;
  Bytes value;
  void fields(Fields& f) { f("scope", scope)("key", key)("value", value); }
};

struct Program {
  std::vector<std::string> argv;
  std::uint32_t count = 0;         // 0 on a pool: one for each slot that is left
  std::vector<std::string> env;    // NAME=VALUE; wins over everything but a rank's identity
  std::vector<std::string> unset;  // removed, even where convene would set it
  std::string directory;           // absolute, or relative to the job's
  std::vector<std::string> hosts;  // for the daemons' own placing: use only these
  void fields(Fields& f) {
    f("argv", argv)("count", count)("env", env)("unset", unset)("directory", directory);
    f("hosts", hosts);
  }
};

// The sum of their counts.
std::uint64_t ranks_asked(const std::vector<Program>& programs);

struct ResourceLimit {
  std::string name;        // "stack", "memlock" or "nofile"
  std::int64_t soft = -1;  // -1 is unlimited; a host's hard limit caps it
  void fields(Fields& f) { f("name", name)("soft", soft); }
};

enum class InputMode : std::uint8_t { none, one_rank, all };

struct JobSpec {
  std::string name;
  std::vector<Program> programs;
  // If it is given, the job starts at once. If not, it queues for free slots.
  Placement placement;
  std::uint32_t ranks_per_host = 0;  // these two guide the daemons' own placing
  bool round_robin = false;
  BindingPolicy binding;

  std::vector<std::string> env;  // the launcher's; each host leaves out what is not its own
  std::string directory;
  std::vector<ResourceLimit> limits;
  std::uint32_t umask = 022;
  bool torch = true;  // set torchrun's variables
  EnvironmentPolicy environment;
  std::uint32_t universe_size = 0;  // MPI_UNIVERSE_SIZE, if it is not to be the hosts' slots

  InputMode input = InputMode::none;
  Rank input_rank = 0;
  bool terminal = false;  // ranks write their standard output to a pseudo-terminal

  bool keep_going = false;
  Millis grace = 3000;
  std::uint32_t max_restarts = 0;
  Millis join_notice = 60000;  // when to name the ranks that others wait for
  bool report_ranks = false;   // send every rank's exit, not only the failures

  // A batch is the jobs of one array, or the attempts at one job: all that one connection submits
  // with this set. It is known by the number of the first, and lasts until its BatchEnded.
  bool in_batch = false;

  // A run is a submitted job and all that it spawns. The root daemon fills these in.
  JobNumber number = 0;
  JobNumber run = 0;
  JobNumber first_attempt = 0;  // the job of which this is a restart, or else this one
  std::uint32_t attempt = 0;
  JobNumber parent = 0;
  Rank parent_rank = 0;
  std::vector<Entry> preput;  // job-wide keys that a spawned job starts with
  std::string master_address;
  std::uint16_t master_port = 0;

  std::uint32_t size() const { return placement.size(); }
  std::uint32_t program_of(Rank rank) const;
  std::vector<std::uint32_t> program_sizes() const;
  void fields(Fields& f);
};

// A job's id as users see it: the tree's id for its first job, then "TREE.2" and so on.
std::string job_id(std::string_view tree_id, JobNumber number);
// What PMI and PMIx call the job with that id.
inline std::string job_name(std::string_view id) {
  return std::string("convene-").append(id);
}
// 0 if `id` names no job of that tree.
JobNumber job_number(std::string_view tree_id, std::string_view id);

struct RankExit {
  Rank rank = 0;
  std::int32_t pid = 0;
  std::int32_t code = 0;
  std::int32_t signal = 0;
  bool ended_by_convene = false;
  bool out_of_memory = false;
  bool outlived_grace = false;  // convene had to kill it
  Millis wall_time = 0;
  Millis cpu_time = 0;
  std::int64_t peak_kib = 0;

  int status() const { return signal != 0 ? 128 + signal : code; }
  // "exited with status 3", "was killed by SIGSEGV"
  std::string describe() const;
  void fields(Fields& f);
};

enum class JobState : std::uint8_t { queued, starting, running, ending, ended };
const char* name_of(JobState state);

struct JobSummary {
  JobNumber number = 0;
  JobNumber run = 0;
  std::string id;
  std::string name;
  std::vector<std::string> command;  // the first program's
  JobState state = JobState::queued;
  std::uint32_t size = 0;
  Placement placement;
  std::vector<std::uint32_t> program_sizes;
  RankSet joined;  // ranks that have ever contacted convene
  RankSet exited;
  RankSet dead;  // failed, or lost with their host
  Cause cause;
  Millis submitted_at = 0;  // since 1970; 0 until it happens
  Millis started_at = 0;
  Millis ended_at = 0;
  JobNumber batch = 0;  // 0 if it is in none
  void fields(Fields& f);
};

}  // namespace convene::wire
