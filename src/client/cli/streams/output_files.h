// The files that ranks' output goes to: their names, and how they replace an earlier job's. It
// writes nothing itself, but gives pieces for a FileSink.
#pragma once

#include <functional>

#include "client/cli/streams/line_merger.h"
#include "client/cli/streams/output_directory.h"
#include "client/cli/streams/output_options.h"

namespace convene {

class OutputFiles {
 public:
  // Throws Error if the directory cannot be had.
  OutputFiles(const OutputOptions& options, std::function<void(Piece)> emit);

  bool takes(wire::Stream stream) const { return !pattern_of(stream).empty(); }
  std::string path_of(OutputOrigin origin) const;

  // Empties or makes the files of a job whose ranks' names start with `prefix`, and removes what
  // an earlier, larger job left. A later attempt at the job goes on in the same files,
  // unless the pattern gives it others.
  void begin_job(const std::string& prefix, Rank size,
                 const std::function<OutputOrigin(Rank)>& origin_of);
  bool has_begun(const std::string& prefix) const { return begun_.contains(prefix); }
  std::string find_file_of_array() const;
  void add(LineMerger::Chunk chunk, std::string path);

 private:
  const std::string& pattern_of(wire::Stream stream) const {
    return stream == wire::Stream::out ? out_pattern_ : err_pattern_;
  }

  std::function<void(Piece)> emit_;
  std::optional<OutputDirectory> directory_;
  std::string root_;  // what every path starts with
  std::string out_pattern_;
  std::string err_pattern_;
  bool has_own_names_ = false;  // the files are the directory's "%r.out" and "%r.err"
  std::set<std::string> begun_;
  std::set<std::string> emptied_;  // by other patterns, which may give many ranks one file
  std::set<LineMerger::Source> open_lines_;
};

}  // namespace convene
