#include "client/cli/streams/job_output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "client/cli/streams/writer.h"
#include "client/display/console.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kHoldTick = 100;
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
  explicit Destination(std::unique_ptr<Sink> sink) : writer(std::move(sink)) {}

  void erase_progress() {
    if (!progress.empty()) writer.push({Bytes::borrow(kEraseLine), wire::Stream::err});
    progress.clear();
  }

  Writer writer;
  LineMerger merger{[this](Piece piece) {
    erase_progress();
    writer.push(std::move(piece));
  }};
  std::string progress;
  std::optional<Millis> idle_since;
};

JobOutput::JobOutput(std::string directory) : directory_(std::move(directory)) {}

JobOutput::~JobOutput() = default;

JobOutput::Destination& JobOutput::add_destination(std::unique_ptr<Sink> sink) {
  return *destinations_.emplace_back(std::make_unique<Destination>(std::move(sink)));
}

void JobOutput::redirect(std::unique_ptr<Sink> sink) {
  out_ = err_ = &add_destination(std::move(sink));
}

JobOutput::Destination& JobOutput::destination_of(wire::Stream stream) {
  Destination*& destination = stream == wire::Stream::out ? out_ : err_;
  if (destination == nullptr) {
    destination = &add_destination(std::make_unique<StandardSink>());
    if (standard_streams_share_a_file()) out_ = err_ = destination;
  }
  return *destination;
}

JobOutput::Destination& JobOutput::files() {
  if (files_ == nullptr) files_ = &add_destination(std::make_unique<FileSink>());
  return *files_;
}

void JobOutput::add(const wire::Output& output, const std::string& name, std::string label) {
  LineMerger::Chunk chunk{.source = {{output.job, output.rank}, output.stream},
                          .data = fit_to_keep(output.data),
                          .credit = {output.job, output.host, output.data.size()},
                          .label = std::move(label),
                          .last = output.last};
  backlog_ += output.data.size();
  if (goes_to_files()) return add_to_file(std::move(chunk), file_of(name, output.stream));
  destination_of(output.stream).merger.add(std::move(chunk));
}

void JobOutput::add_to_file(LineMerger::Chunk chunk, std::string file) {
  if (!chunk.label.empty()) {
    const bool continues = open_file_lines_.erase(chunk.source) > 0;
    if (!chunk.last && !chunk.data.view().ends_with('\n')) open_file_lines_.insert(chunk.source);
    chunk.data = Bytes(label_lines(chunk.data.view(), chunk.label, continues));
  }
  files().writer.push({std::move(chunk.data), chunk.source.stream, chunk.credit, std::move(file)});
}

std::string JobOutput::file_of(const std::string& name, wire::Stream stream) const {
  return fmt::format("{}/{}.{}", directory_, name, stream == wire::Stream::out ? "out" : "err");
}

void JobOutput::create_files(const std::string& name) {
  for (const wire::Stream stream : {wire::Stream::out, wire::Stream::err}) {
    files().writer.push({.file = file_of(name, stream), .truncates = true});
  }
}

void JobOutput::say(std::string_view message) {
  destination_of(wire::Stream::err)
      .merger.add({.source = {{}, wire::Stream::err}, .data = Bytes(as_own_message(message))});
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
  for (const auto& destination : destinations_) {
    auto& [writer, merger, progress, idle_since] = *destination;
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

void JobOutput::add_waits(std::vector<pollfd>& waits) const {
  for (const auto& destination : destinations_) {
    waits.push_back({destination->writer.fd(), POLLIN, 0});
  }
}

Millis JobOutput::deadline() const {
  for (const auto& destination : destinations_) {
    if (destination->idle_since) return *destination->idle_since + kHoldTick;
  }
  return kForever;
}

void JobOutput::release_held() {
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

void JobOutput::abandon_stalled(Millis stall) {
  for (const auto& destination : destinations_) {
    if (destination->writer.stalled_for() >= stall) destination->writer.abandon();
  }
}

std::optional<wire::Cause> JobOutput::take_failure() {
  for (const auto& destination : destinations_) {
    if (auto failure = destination->writer.take_failure()) return failure;
  }
  return std::nullopt;
}

}  // namespace convene
