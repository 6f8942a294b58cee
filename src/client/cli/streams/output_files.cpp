#include "client/cli/streams/output_files.h"

namespace convene {

OutputFiles::OutputFiles(const OutputOptions& options, std::function<void(Piece)> emit)
    : emit_(std::move(emit)), out_pattern_(options.out_file), err_pattern_(options.err_file) {
  if (options.directory.empty()) return;
  directory_.emplace(options.directory, options.umask);
  root_ = options.directory + '/';
  has_own_names_ = out_pattern_.empty() && err_pattern_.empty();
  if (out_pattern_.empty()) out_pattern_ = "%r.out";
  if (err_pattern_.empty()) err_pattern_ = "%r.err";
}

std::string OutputFiles::path_of(OutputOrigin origin) const {
  origin.time = 0;
  return root_ + fill_pattern(pattern_of(origin.stream), origin);
}

void OutputFiles::begin_job(const std::string& prefix, Rank size,
                            const std::function<OutputOrigin(Rank)>& origin_of) {
  if (!begun_.insert(prefix).second && has_own_names_) return;
  if (directory_ && has_own_names_) {
    for (std::string& path : directory_->take_stale_files(prefix, size)) {
      emit_({.file = std::move(path), .action = FileAction::remove});
    }
  }
  for (Rank rank = 0; rank < size; ++rank) {
    OutputOrigin origin = origin_of(rank);
    for (const wire::Stream stream : {wire::Stream::out, wire::Stream::err}) {
      if (!takes(stream)) continue;
      origin.stream = stream;
      std::string path = path_of(origin);
      if (!has_own_names_ && !emptied_.insert(path).second) continue;
      emit_({.file = std::move(path), .action = FileAction::replace});
    }
  }
}

std::string OutputFiles::find_file_of_array() const {
  return directory_ && has_own_names_ ? directory_->find_file_of_array() : "";
}

void OutputFiles::add(LineMerger::Chunk chunk, std::string path) {
  if (!chunk.label.empty()) {
    const bool continues = open_lines_.erase(chunk.source) > 0;
    if (!chunk.last && !chunk.data.view().ends_with('\n')) open_lines_.insert(chunk.source);
    chunk.data = Bytes(label_lines(chunk.data.view(), chunk.label, continues));
  }
  emit_({std::move(chunk.data), chunk.stream, chunk.credit, std::move(path)});
}

}  // namespace convene
