#include "daemon/ship/transfer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "daemon/ship/place.h"

namespace convene::ship {
namespace {

// Small enough to stay in a CPU's cache while it is copied and encrypted.
constexpr std::size_t kPieceSize = 256 * limits::kKiB;

}  // namespace

void Transfer::ask_afresh() {
  if (!is_whole()) ask(true);
}

void Transfer::ask(bool rewinds) {
  if (setup_.is_root) return;
  acknowledged_ = received_;
  daemon_.send(wire::ShipWant{shipment_, received_, rewinds});
}

void Transfer::take(std::uint64_t offset, std::string_view bytes) {
  // A piece is out of turn if it was on its way when this host asked afresh.
  if (offset != received_ || bytes.empty() || bytes.size() > shipment_.size - received_) return;
  if (stores_archive()) {
    if (!archive_) open_archive();
    if (!write_all(archive_.get(), bytes))
      fail_errno("cannot store the shipped files in " + printable(place_));
  } else {
    unpack(bytes);
  }
  received_ += bytes.size();
  if (received_ - acknowledged_ >= wire::ShipWant::kWindow / 4) ask(false);
}

// Its room is taken at once, where the file system can, so that the copies do not count on it too.
void Transfer::open_archive() {
  place_ = choose_place(shipment_);
  archive_ = make_nameless_file(place_);
  fallocate(archive_.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(shipment_.size));
}

void Transfer::on_want(HostIndex child, const wire::ShipWant& want) {
  const auto [entry, is_new] = children_.try_emplace(child);
  if (is_new || want.rewinds) entry->second.sent = want.offset;
  entry->second.until = want.offset + wire::ShipWant::kWindow;
}

void Transfer::unpack_for(JobNumber job) {
  waiting_.push_back(job);
  if (has_ready_copies()) answer_jobs("");
}

void Transfer::unpack(std::string_view bytes) {
  try {
    if (!copies_) copies_ = std::make_unique<Copies>(shipment_);
    copies_->feed(bytes);
  } catch (const Error&) {
    copies_.reset();
    throw;
  }
  if (copies_->are_ready()) answer_jobs("");
}

bool Transfer::work() {
  bool has_worked = false;
  for (auto& [host, child] : children_) {
    const std::uint64_t end = std::min(child.until, received_);
    if (child.sent >= end) continue;
    const std::string_view bytes = read_archive(child.sent, end);
    daemon_.send(wire::ShipPiece{shipment_.id, child.sent, Bytes::borrow(bytes)}, host);
    child.sent += bytes.size();
    has_worked = true;
  }
  const std::uint64_t unpacked = copies_ ? copies_->fed() : 0;
  if (waiting_.empty() || unpacked >= received_) return has_worked;
  const std::string_view bytes = read_archive(unpacked, received_);
  try {
    unpack(bytes);
  } catch (const Error& error) {
    answer_jobs(error.what());  // the hosts below can still be served
  }
  return true;
}

std::string_view Transfer::read_archive(std::uint64_t offset, std::uint64_t end) {
  static char piece[kPieceSize];
  const ssize_t got =
      pread(archive_.get(), piece, std::min<std::uint64_t>(kPieceSize, end - offset),
            static_cast<off_t>(offset));
  if (got == 0) errno = EIO;
  if (got <= 0) fail_errno("cannot read the shipped files back from " + printable(place_));
  return {piece, static_cast<std::size_t>(got)};
}

void Transfer::answer_jobs(const std::string& problem) {
  for (const JobNumber job : std::exchange(waiting_, {}))
    daemon_.send(wire::ShipAnswer{job, problem.empty() ? copies_->folder() : "", problem});
}

void Transfer::give_up(const std::string& problem) {
  for (const auto& [host, child] : std::exchange(children_, {})) {
    if (child.sent < shipment_.size) daemon_.send(wire::ShipFailed{shipment_.id, problem}, host);
  }
  answer_jobs(problem);
}

std::string Transfer::news_of_results() {
  if (has_told_of_results_ || !has_ready_copies()) return {};
  const auto [count, names] = copies_->find_results();
  if (count == 0) return {};
  has_told_of_results_ = true;
  return printable(
      fmt::format("what the ranks wrote is kept in {}:{} ({}{})", setup_.host, copies_->folder(),
                  join(names, ", "),
                  count > names.size() ? fmt::format(" and {} more", count - names.size()) : ""));
}

}  // namespace convene::ship
