#include "client/cli/streams/job_output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "client/cli/streams/writer.h"
#include "client/display/console.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kHoldTick = 100;
constexpr Millis kStallWorthSaying = 2000;
constexpr std::string_view kEraseLine = "\r\x1b[K";

bool standard_streams_share_a_file() {
  struct stat out {};
  struct stat err {};
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
         out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

// A small slice would keep the whole of a large read buffer alive while it waits.
Bytes fit_to_keep(const Bytes& data) {
  return data.size() < 8 * limits::kKiB ? Bytes::copy_of(data.view()) : data;
}

void add_credits(std::vector<wire::OutputTaken>& sums, const std::vector<wire::OutputTaken>& more) {
  for (const wire::OutputTaken& credit : more) {
    if (credit.bytes == 0) continue;
    if (sums.empty() || sums.back().job != credit.job || sums.back().host != credit.host) {
      sums.push_back(credit);
    } else {
      sums.back().bytes += credit.bytes;
    }
  }
}

}  // namespace

struct JobOutput::Destination {
  Destination(std::unique_ptr<Sink> sink, std::string_view its_name)
      : name(its_name), writer(std::move(sink)) {}

  void erase_progress() {
    if (!progress.empty()) writer.push({Bytes::borrow(kEraseLine), wire::Stream::err});
    progress.clear();
  }

  std::string_view name;
  Writer writer;
  LineMerger merger{[this](Piece piece) {
    erase_progress();
    writer.push(std::move(piece));
  }};
  std::string progress;
  std::optional<Millis> idle_since;
  bool was_called_slow = false;
  std::string why_dropped;
};

JobOutput::JobOutput(OutputOptions options)
    : options_(std::move(options)),
      files_(options_, [this](Piece piece) { write_to_file(std::move(piece)); }) {
  if (options_.timestamps) options_.label.insert(0, "%t ");
}

JobOutput::~JobOutput() = default;

JobOutput::Destination& JobOutput::add_destination(std::unique_ptr<Sink> sink,
                                                   std::string_view name) {
  return *destinations_.emplace_back(std::make_unique<Destination>(std::move(sink), name));
}

void JobOutput::redirect(std::unique_ptr<Sink> sink) {
  out_ = err_ = &add_destination(std::move(sink), "the log");
}

JobOutput::Destination& JobOutput::destination_of(wire::Stream stream) {
  const bool is_output = stream == wire::Stream::out;
  Destination*& destination = is_output ? out_ : err_;
  if (destination == nullptr) {
    destination = &add_destination(std::make_unique<StandardSink>(),
                                   is_output ? "standard output" : "standard error");
    if (standard_streams_share_a_file()) out_ = err_ = destination;
  }
  return *destination;
}

void JobOutput::write_to_file(Piece piece) {
  if (to_files_ == nullptr) {
    to_files_ = &add_destination(std::make_unique<FileSink>(options_.umask), "the ranks' files");
  }
  to_files_->writer.push(std::move(piece));
}

OutputOrigin JobOutput::origin_of(JobNumber number, const Job& job, Rank rank) const {
  OutputOrigin origin{.rank = job.prefix + std::to_string(rank), .job_in_run = number - job.main};
  if (rank < job.placement.size()) origin.host_index = job.placement.host_of(rank);
  if (options_.route && rank < job.placement.size()) {
    origin.local_rank = job.placement.ranks_on(origin.host_index).index_of(rank);
  }
  origin.attempt = job.attempt;
  if (origin.host_index < host_names_.size()) origin.host = host_names_[origin.host_index];
  return origin;
}

void JobOutput::on_placed(const wire::JobSummary& job, std::string prefix) {
  const bool is_spawned = job.number != job.main;
  if (is_spawned) prefix += fmt::format("job{}.", job.number);
  Job& added = jobs_[job.number] = {job.main, std::move(prefix), job.placement, job.attempt};
  if (!files_.takes(wire::Stream::out) && !files_.takes(wire::Stream::err)) return;
  added.storing = Storing::undecided;
  if (is_spawned || options_.route || files_.has_begun(added.prefix))
    begin_storing(job.number, added);
}

void JobOutput::on_started(JobNumber job) {
  const auto found = jobs_.find(job);
  if (found != jobs_.end() && found->second.storing == Storing::undecided) {
    begin_storing(job, found->second);
  }
}

void JobOutput::on_failed(JobNumber job, const wire::Cause& cause, bool keeps_going) {
  using enum wire::CauseKind;
  const auto found = jobs_.find(job);
  if (found == jobs_.end() || found->second.storing != Storing::undecided) return;
  Job& failed = found->second;
  if (!keeps_going && (cause.kind == cannot_start || cause.kind == host_lost)) {
    give_up_storing(failed);
  } else if (cause.kind == rank_failed || cause.kind == abort || !failed.held.empty()) {
    begin_storing(job, failed);
  } else {
    failed.storing = Storing::from_first_output;
  }
}

void JobOutput::begin_storing(JobNumber number, Job& job) {
  job.storing = Storing::yes;
  if (job.prefix.empty() && !files_.has_begun(job.prefix)) {
    const std::string other = files_.find_file_of_array();
    if (!other.empty()) say(printable(other) + " and its like are an earlier array's, and stay");
  }
  files_.begin_job(job.prefix, job.placement.size(),
                   [&](Rank rank) { return origin_of(number, job, rank); });
  for (auto& [chunk, path] : std::exchange(job.held, {})) files_.add(std::move(chunk), path);
}

void JobOutput::give_up_storing(Job& job) {
  job.storing = Storing::no;
  for (auto& [chunk, path] : std::exchange(job.held, {})) {
    if (options_.tee) {  // it has been shown, and only its credit is left
      destination_of(chunk.stream).writer.push({.credit = chunk.credit});
    } else {
      show(std::move(chunk));
    }
  }
}

void JobOutput::add(const wire::Output& output, Millis time) {
  Job& job = jobs_.try_emplace(output.job, Job{.main = output.job}).first->second;
  LineMerger::Chunk chunk{.source = {{output.job, output.rank}, output.stream},
                          .stream = options_.merge_errors ? wire::Stream::out : output.stream,
                          .data = fit_to_keep(output.data),
                          .credit = {output.job, output.host, output.data.size()},
                          .last = output.last};
  backlog_ += output.data.size();
  const bool is_stored = job.storing != Storing::no && files_.takes(chunk.stream);
  if (!is_stored && options_.label.empty() && !options_.route) return show(std::move(chunk));

  OutputOrigin origin = origin_of(output.job, job, output.rank);
  origin.stream = chunk.stream;
  origin.time = time != 0 ? time : unix_millis();
  if (options_.route) return send_by_route(std::move(chunk), origin);
  chunk.label = fill_pattern(options_.label, origin);
  if (!is_stored) return show(std::move(chunk));
  if (options_.tee) {
    // Each copy earns half of the credit, so the slower of the two sets the pace.
    LineMerger::Chunk copy = chunk;
    chunk.credit.bytes /= 2;
    copy.credit.bytes -= chunk.credit.bytes;
    show(std::move(copy));
  }
  job.held.emplace_back(std::move(chunk), files_.path_of(std::move(origin)));
  if (job.storing != Storing::undecided) begin_storing(output.job, job);
}

void JobOutput::send_by_route(LineMerger::Chunk chunk, const OutputOrigin& origin) {
  const OutputRoute route = options_.route(origin.local_rank, chunk.stream);
  if (route.stored && files_.takes(chunk.stream)) {
    LineMerger::Chunk copy = chunk;
    if (route.shown) copy.credit.bytes /= 2;
    chunk.credit.bytes -= copy.credit.bytes;
    files_.add(std::move(copy), files_.path_of(origin));
  }
  if (route.labelled) chunk.label = fill_pattern(options_.label, origin);
  if (route.shown) return show(std::move(chunk));
  if (chunk.credit.bytes > 0) destination_of(chunk.stream).writer.push({.credit = chunk.credit});
}

void JobOutput::show(LineMerger::Chunk chunk) {
  LineMerger& merger = destination_of(chunk.stream).merger;
  merger.add(std::move(chunk));
}

std::string JobOutput::error_file_of(const wire::Cause& cause) const {
  const auto job = jobs_.find(cause.job);
  if (job == jobs_.end() || job->second.storing != Storing::yes) return "";
  OutputOrigin origin = origin_of(cause.job, job->second, cause.rank);
  origin.stream = options_.merge_errors ? wire::Stream::out : wire::Stream::err;
  const OutputRoute route = options_.route ? options_.route(origin.local_rank, origin.stream)
                                           : OutputRoute{.stored = true, .shown = options_.tee};
  const bool is_hidden =
      cause.rank != kNoRank && route.stored && !route.shown && files_.takes(origin.stream);
  return is_hidden ? files_.path_of(std::move(origin)) : "";
}

void JobOutput::forget(JobNumber main) {
  for (auto job = jobs_.lower_bound(main); job != jobs_.end();) {
    if (job->second.main == main) give_up_storing(job->second);
    job = job->second.main == main ? jobs_.erase(job) : std::next(job);
  }
}

void JobOutput::say(std::string_view message) {
  show({.stream = wire::Stream::err, .data = Bytes(as_own_message(message))});
}

void JobOutput::show_progress(std::string_view line) {
  if (line.empty() && err_ == nullptr) return;
  Destination& terminal = destination_of(wire::Stream::err);
  if (line.empty()) return terminal.erase_progress();
  if (line == terminal.progress || terminal.merger.line_is_open() || !terminal.writer.idle())
    return;
  terminal.progress = line;
  terminal.writer.push({Bytes(fmt::format("{}{}", kEraseLine, line)), wire::Stream::err});
}

std::vector<wire::OutputTaken> JobOutput::advance() {
  std::vector<wire::OutputTaken> credits;
  // NOLINTNEXTLINE(modernize-loop-convert): what check_reader says may add a destination
  for (std::size_t i = 0; i < destinations_.size(); ++i) {
    Writer& writer = destinations_[i]->writer;
    LineMerger& merger = destinations_[i]->merger;
    std::optional<Millis>& idle_since = destinations_[i]->idle_since;
    if (patience_ != kForever) check_reader(*destinations_[i]);
    const Millis now = monotonic_millis();
    // At most a tick counts, so that a stopped job is not taken for a paused line.
    if (idle_since) merger.pass_idle_time(std::min(now - *idle_since, 2 * kHoldTick));
    add_credits(credits, writer.exchange());
    if (writer.idle()) add_credits(credits, merger.take_credits());
    idle_since = writer.idle() && merger.is_holding() ? std::optional(now) : std::nullopt;
  }
  for (const wire::OutputTaken& credit : credits) backlog_ -= credit.bytes;
  return credits;
}

void JobOutput::limit_patience(Millis patience) {
  if (patience_ == kForever) patient_since_ = monotonic_millis();
  patience_ = earlier(patience_, patience);
}

void JobOutput::check_reader(Destination& destination) {
  if (destination.writer.idle() || destination.writer.is_abandoned()) return;
  const Millis stall =
      std::min(destination.writer.measure_stall(), monotonic_millis() - patient_since_);
  if (stall >= patience_) {
    destination.writer.abandon();
    destination.why_dropped =
        patience_ == 0 ? "convene was interrupted again"
                       : "none could be written for " + seconds_text(patience_) + " (--grace)";
  } else if (stall >= kStallWorthSaying && !std::exchange(destination.was_called_slow, true)) {
    say(fmt::format("waiting up to {} for {} to take the rest of the output",
                    seconds_text(patience_), destination.name));
  }
}

std::string JobOutput::describe_loss() const {
  std::vector<std::string> lines;
  for (const auto& destination : destinations_) {
    const std::uint64_t bytes = destination->writer.dropped();
    if (bytes == 0 || destination->why_dropped.empty()) continue;
    lines.push_back(fmt::format("dropped {} meant for {}: {}", counted(bytes, "byte"),
                                destination->name, destination->why_dropped));
  }
  return join(lines, "\n");
}

void JobOutput::add_waits(std::vector<pollfd>& waits) const {
  for (const auto& destination : destinations_) {
    waits.push_back({destination->writer.fd(), POLLIN, 0});
  }
}

Millis JobOutput::deadline() const {
  for (const auto& destination : destinations_) {
    if (destination->idle_since) return *destination->idle_since + kHoldTick;
  }
  return patience_ != kForever && !is_drained() ? monotonic_millis() + kHoldTick : kForever;
}

void JobOutput::release_held() {
  for (auto& [number, job] : jobs_) {
    if (job.storing == Storing::undecided) give_up_storing(job);
  }
  for (const auto& destination : destinations_) destination->merger.release_all();
}

bool JobOutput::is_drained() const {
  return std::all_of(destinations_.begin(), destinations_.end(), [](const auto& destination) {
    return destination->writer.idle() && !destination->merger.is_holding();
  });
}

void JobOutput::finish() {
  for (const auto& destination : destinations_) destination->writer.finish();
}

std::optional<wire::Cause> JobOutput::take_failure() {
  for (const auto& destination : destinations_) {
    auto failure = destination->writer.take_failure();
    if (!failure) continue;
    // A reader that leaves, as `head` does, has all that it wants.
    if (failure->status != 128 + SIGPIPE) destination->why_dropped = "a write failed";
    return failure;
  }
  return std::nullopt;
}

}  // namespace convene
