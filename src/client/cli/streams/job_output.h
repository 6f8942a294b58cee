// All that a launcher writes: the ranks' output, its own messages, and a line of progress. Nothing
// here blocks, and no thread starts until something is written.
//
// Its owner passes on the events of each job, calls advance() whenever one of the waits or the
// deadline says so, and sends the credits that this gives back to the daemons.
#pragma once

#include <poll.h>

#include <memory>

#include "client/cli/streams/output_files.h"

namespace convene {

class JobOutput {
 public:
  // Throws Error if the directory for the files cannot be had.
  explicit JobOutput(OutputOptions options);
  ~JobOutput();

  // Takes the place of standard output and standard error.
  void redirect(std::unique_ptr<Sink> sink);
  // For the patterns that name a rank's host.
  void name_hosts(std::vector<std::string> names) { host_names_ = std::move(names); }

  // The names of the job's ranks start with `prefix`: "", or "17." in an array.
  void on_placed(const wire::JobSummary& job, std::string prefix);
  // An earlier job's files are replaced only when one of these two shows that this job did start.
  // Until then its output is held, and if it could not start, that is shown instead.
  void on_started(JobNumber job);
  void on_failed(JobNumber job, const wire::Cause& cause, bool keeps_going);
  // `time` is when it was written, since 1970, if that was not just now.
  void add(const wire::Output& output, Millis time = 0);
  // The file with the standard error of the rank that failed, unless that was shown.
  std::string error_file_of(const wire::Cause& cause) const;
  // An attempt's first job, and those that it spawned.
  void forget(JobNumber main);

  void say(std::string_view message);
  // Shows `line` until something else is written. Standard error must be a terminal.
  void show_progress(std::string_view line);

  // Moves things on, and gives the credits that are due.
  std::vector<wire::OutputTaken> advance();
  // The ranks' bytes whose credits are not yet due.
  std::size_t backlog() const { return backlog_; }
  // What should lead to the next advance().
  void add_waits(std::vector<pollfd>& waits) const;
  Millis deadline() const;

  // The ranks have gone: no open line will be finished.
  void release_held();
  bool is_drained() const;
  void finish();
  // From now on, output is dropped if its reader takes nothing at all for that long.
  void limit_patience(Millis patience);
  // Why output can no longer be written, once. The job should end.
  std::optional<wire::Cause> take_failure();
  // How many bytes were dropped and why, or nothing. Ask when it is drained. If any were, the
  // status must not be 0.
  std::string describe_loss() const;

 private:
  struct Destination;
  enum class Storing : std::uint8_t { undecided, from_first_output, yes, no };
  struct Job {
    JobNumber main = 0;
    std::string prefix;
    Placement placement;
    std::uint32_t attempt = 0;
    Storing storing = Storing::no;
    std::vector<std::pair<LineMerger::Chunk, std::string>> held;  // each with its file
  };

  Destination& add_destination(std::unique_ptr<Sink> sink, std::string_view name);
  Destination& destination_of(wire::Stream stream);
  void write_to_file(Piece piece);
  OutputOrigin origin_of(JobNumber number, const Job& job, Rank rank) const;
  void begin_storing(JobNumber number, Job& job);
  void give_up_storing(Job& job);
  void send_by_route(LineMerger::Chunk chunk, const OutputOrigin& origin);
  void show(LineMerger::Chunk chunk);
  void check_reader(Destination& destination);

  OutputOptions options_;
  std::vector<std::string> host_names_;
  std::map<JobNumber, Job> jobs_;
  OutputFiles files_;
  std::vector<std::unique_ptr<Destination>> destinations_;
  Destination* out_ = nullptr;  // the same as err_ if both lead to one file
  Destination* err_ = nullptr;
  Destination* to_files_ = nullptr;
  std::size_t backlog_ = 0;
  Millis patience_ = kForever;
  Millis patient_since_ = 0;
};

}  // namespace convene
