#pragma once

#include <poll.h>

#include <memory>
#include <set>

#include "client/cli/streams/line_merger.h"

namespace convene {

// All that a launcher writes: the ranks' output, its own messages, and a line of progress. Nothing
// here blocks, and nothing is set up until something is written.
class JobOutput {
 public:
  explicit JobOutput(std::string directory);
  ~JobOutput();

  // Takes the place of standard output and standard error.
  void redirect(std::unique_ptr<Sink> sink);

  // A rank's `name`, such as "3", is the stem of its files. A `label` starts each line.
  void add(const wire::Output& output, const std::string& name, std::string label);
  bool goes_to_files() const { return !directory_.empty(); }
  std::string file_of(const std::string& name, wire::Stream stream) const;
  void create_files(const std::string& name);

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
  // Gives up on the readers that have taken nothing for that long.
  void abandon_stalled(Millis stall);
  std::optional<wire::Cause> take_failure();

 private:
  struct Destination;

  Destination& add_destination(std::unique_ptr<Sink> sink);
  Destination& destination_of(wire::Stream stream);
  void add_to_file(LineMerger::Chunk chunk, std::string file);
  Destination& files();

  std::string directory_;
  std::vector<std::unique_ptr<Destination>> destinations_;
  Destination* out_ = nullptr;  // the same as err_ if both lead to one file
  Destination* err_ = nullptr;
  Destination* files_ = nullptr;
  std::size_t backlog_ = 0;
  std::set<LineMerger::Source> open_file_lines_;
};

}  // namespace convene
