#include "client/cli/streams/writer.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kBatchBytes = 256 * limits::kKiB;
constexpr std::size_t kBatchPieces = 512;  // within IOV_MAX

// A blocking write tells how far it has come only when it returns, which for a slow reader may be
// minutes later. This signal makes it return early. Its handler has nothing to do.
constexpr int kWakeSignal = SIGVTALRM;

void accept_wake_signal() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(kWakeSignal, &action, nullptr);
}

template <class Action>
std::optional<wire::Cause> failure_of(Action action) {
  try {
    action();
    return std::nullopt;
  } catch (const ReaderGone& error) {
    return wire::Cause{wire::CauseKind::interrupted, 128 + SIGPIPE, error.what()};
  } catch (const std::exception& error) {
    return wire::own_failure(error.what());
  }
}

}  // namespace

struct Writer::Shared {
  std::unique_ptr<Sink> sink;
  Fd news;
  std::mutex mutex;
  std::condition_variable work;
  std::deque<Piece> queue;
  std::size_t written = 0;  // pieces, since the last exchange
  std::optional<wire::Cause> failure;
  bool closing = false;
  pthread_t thread{};  // it runs until there is a failure or it is closing

  // Gives none when it is time to end.
  std::vector<Piece> take_batch() {
    std::unique_lock lock(mutex);
    work.wait(lock, [&] { return closing || !queue.empty(); });
    std::vector<Piece> batch;
    std::size_t bytes = 0;
    while (!closing && !queue.empty() && bytes < kBatchBytes && batch.size() < kBatchPieces) {
      bytes += queue.front().data.size();
      batch.push_back(std::move(queue.front()));
      queue.pop_front();
    }
    return batch;
  }

  bool write_batch() {
    const std::vector<Piece> batch = take_batch();
    if (batch.empty()) return false;
    std::uint64_t total = sink->bytes_written;
    for (const Piece& piece : batch) total += piece.data.size();
    const auto outcome = failure_of([&] { sink->write(batch); });
    if (!outcome && !sink->cancelled) sink->bytes_written = total;
    const std::lock_guard lock(mutex);
    failure = outcome;
    if (written == 0) eventfd_write(news.get(), 1);
    written += batch.size();
    return !outcome;
  }
};

Writer::Writer(std::unique_ptr<Sink> sink) : shared_(std::make_shared<Shared>()) {
  shared_->sink = std::move(sink);
  shared_->news.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!shared_->news) fail_errno("cannot prepare to write the job's output");
  try {
    std::thread thread([shared = shared_] {
      while (shared->write_batch()) continue;
    });
    shared_->thread = thread.native_handle();
    thread.detach();
  } catch (const std::system_error& error) {
    fail("cannot start a thread to write the job's output: {}",
         describe_errno(error.code().value()));
  }
}

Writer::~Writer() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closing = true;
  shared_->work.notify_one();
}

int Writer::fd() const {
  return abandoned_ ? -1 : shared_->news.get();
}

void Writer::push(Piece piece) {
  if (idle()) last_progress_ = monotonic_millis();
  credits_.push_back(piece.credit);
  bytes_pushed_ += piece.data.size();
  if (!abandoned_) pushed_.push_back(std::move(piece));
}

std::vector<wire::OutputTaken> Writer::exchange() {
  if (idle()) return {};
  std::size_t written = 0;
  if (!abandoned_) {
    const std::lock_guard lock(shared_->mutex);
    for (Piece& piece : pushed_) shared_->queue.push_back(std::move(piece));
    written = std::exchange(shared_->written, 0);
    if (eventfd_t count = 0; written > 0) eventfd_read(shared_->news.get(), &count);
    failure_ = shared_->failure;
    abandoned_ = failure_.has_value();
  }
  if (!pushed_.empty()) shared_->work.notify_one();
  pushed_.clear();
  if (written > 0) last_progress_ = monotonic_millis();
  const auto end =
      abandoned_ ? credits_.end() : credits_.begin() + static_cast<std::ptrdiff_t>(written);
  std::vector<wire::OutputTaken> credits(credits_.begin(), end);
  credits_.erase(credits_.begin(), end);
  return credits;
}

void Writer::interrupt_write() {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->failure || shared_->closing) return;
  accept_wake_signal();
  pthread_kill(shared_->thread, kWakeSignal);
}

Millis Writer::measure_stall() {
  constexpr Millis kLongWrite = 50;
  const std::pair progress(shared_->sink->bytes_written.load(), shared_->sink->unread());
  const Millis now = monotonic_millis();
  if (std::exchange(progress_, progress) != progress || idle()) last_progress_ = now;
  if (now - last_progress_ >= kLongWrite) interrupt_write();
  return now - last_progress_;
}

void Writer::abandon() {
  abandoned_ = true;
  shared_->sink->cancelled = true;
  interrupt_write();
}

std::uint64_t Writer::dropped() const {
  return abandoned_ ? bytes_pushed_ - shared_->sink->bytes_written : 0;
}

void Writer::finish() {
  if (!abandoned_) failure_ = failure_of([&] { shared_->sink->finish(); });
}

}  // namespace convene
