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
  std::vector<std::string> hosts;  // its own; in a spawn, rank N goes to entry N, going round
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

// Where the root may put a job that queues for slots, and the jobs that any job spawns.
struct HostRequest {
  HostSet excluded;
  std::vector<HostIndex> order;  // in which hosts are filled; none: the tree's
  std::uint32_t host_count = 0;
  std::uint32_t ranks_per_host = 0;
  bool round_robin = false;
  std::uint8_t rank_order = 0;  // the placer's RankOrder
  void fields(Fields& f) {
    f("excluded", excluded)("order", order)("host_count", host_count);
    f("ranks_per_host", ranks_per_host)("round_robin", round_robin)("rank_order", rank_order);
  }
};

// The files of --ship, as one archive that the root holds. See ship_messages.h.
struct Shipment {
  std::uint64_t id = 0;  // 0: there is none
  std::uint64_t size = 0;
  std::string place;  // the user's choice of a directory for the copies, if any
  void fields(Fields& f) { f("id", id)("size", size)("place", place); }
};

inline constexpr std::uint32_t kNoIndex = UINT32_MAX;  // the job is not of an array

struct JobSpec {
  std::string name;
  std::vector<Program> programs;
  // If it is given, the job starts at once, unless `queues` is set. If not, it queues for free
  // slots.
  Placement placement;
  bool queues = false;
  HostRequest wanted;
  BindingPolicy binding;

  std::vector<std::string> env;  // the launcher's; each host leaves out what is not its own
  std::string directory;
  Shipment shipment;  // each host puts the folder of its copies in place of `directory`
  std::vector<ResourceLimit> limits;
  std::uint32_t umask = 022;
  bool torch = true;                   // set torchrun's variables
  std::vector<std::string> preimport;  // Python modules; ranks are forked once these are loaded
  EnvironmentPolicy environment;
  std::uint32_t universe_size = 0;  // MPI_UNIVERSE_SIZE, if it is not to be the hosts' slots

  InputMode input = InputMode::none;
  Rank input_rank = 0;
  bool terminal = false;  // ranks write their standard output to a pseudo-terminal

  bool keep_going = false;
  bool ulfm = false;  // with `keep_going`: ranks are told of each death, which is no failure
  Millis grace = 30000;
  std::uint32_t max_restarts = 0;
  std::uint32_t min_hosts = 0;  // a restart may do with this few; 0: it needs them all
  Millis host_wait = 120000;    // how long a restart waits for lost hosts
  Millis join_notice = 60000;   // when to name the ranks that others wait for
  Millis stall_notice = 0;      // after so long without progress the job is called stuck; 0: never
  Millis stall_after = 0;       // and after this long it is ended
  bool watch = false;           // ranks record their MPI calls, and their crashes
  bool report_ranks = false;    // send every rank's exit, not only the failures

  // The root daemon fills in the rest. A run is all that was submitted at once: a job with its
  // restarts, or an array. An attempt is one try at one of its jobs, with all that this spawns.
  JobNumber number = 0;
  JobNumber run = 0;
  JobNumber main = 0;  // the attempt's first job
  std::uint32_t index = kNoIndex;
  JobNumber first_attempt = 0;  // the job of which this is a restart, or else this one
  std::uint32_t attempt = 0;
  JobNumber parent = 0;
  Rank parent_rank = 0;
  std::uint32_t origin = 0;   // which of the main job's programs a spawned job descends from
  std::vector<Entry> preput;  // job-wide keys that a spawned job starts with
  std::string master_address;
  std::uint16_t master_port = 0;
  std::vector<std::uint32_t> cpu_shares;  // of a rank, by node rank, if other jobs share the hosts
  std::uint32_t jobs_at_once = 1;         // how many may be sending output to the same reader

  std::uint32_t size() const { return placement.size(); }
  std::string shown_name() const;  // its --name, else its first program's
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
  std::string last_words;     // of one that failed, from its standard error; safe to print
  bool is_bystander = false;  // those say only that it lost contact with another rank

  int status() const { return signal != 0 ? 128 + signal : code; }
  std::string describe() const { return describe_exit(code, signal, out_of_memory); }
  void fields(Fields& f);
};

enum class JobState : std::uint8_t { queued, starting, running, ending, ended };
const char* name_of(JobState state);

struct JobSummary {
  JobNumber number = 0;
  JobNumber run = 0;
  JobNumber main = 0;
  std::uint32_t index = kNoIndex;
  std::uint32_t attempt = 0;
  std::string id;
  std::string name;                  // its --name, else its program's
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
  std::uint32_t cpus_per_rank = 0;
  Millis grace = 0;
  std::uint32_t runs_ahead = 0;  // in the queue
  void fields(Fields& f);
};

struct ArrayTally {
  std::uint32_t jobs = 0;  // 0 if the run is no array
  std::uint32_t running = 0;
  std::uint32_t succeeded = 0;
  std::uint32_t failed = 0;
  void fields(Fields& f) {
    f("jobs", jobs)("running", running)("succeeded", succeeded)("failed", failed);
  }
};

// The one record of a run. The root keeps it until it has been stored.
struct RunSummary {
  JobSummary job;  // of the whole: its id, name, command, size, state, cause and times
  bool detached = false;
  std::string slurm_job;
  ArrayTally array;
  // The job most worth a look: the latest attempt, or an array's oldest job that has not ended.
  // When all have ended, it is the first that failed, else the last.
  JobNumber shown = 0;
  std::uint32_t shown_index = 0;
  std::uint32_t shown_attempt = 0;

  bool is_array() const { return array.jobs > 0; }
  // Every run answers to no word at all.
  bool answers_to(std::string_view word) const {
    return word.empty() || word == job.id || word == job.name || word == slurm_job;
  }
  bool has_ended() const { return job.state == JobState::ended; }
  void fields(Fields& f) {
    f("job", job)("detached", detached)("slurm_job", slurm_job)("array", array)("shown", shown);
    f("shown_index", shown_index)("shown_attempt", shown_attempt);
  }
};

}  // namespace convene::wire
