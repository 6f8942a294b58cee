// convene-ship: stores, passes on and unpacks the files of --ship for one daemon, which must never
// wait for a disk. Its standard input is a socket to that daemon. However the daemon ends, the
// socket closes, and this program removes the copies. See common/wire/ship_messages.h.
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "common/base/text.h"
#include "daemon/ship/transfer.h"

namespace convene::ship {
namespace {

class Depot {
 public:
  void run() {
    for (bool is_busy = false;; is_busy = work()) {
      for (auto frame = daemon_.receive(is_busy ? 0 : kForever); frame;
           frame = daemon_.next_frame()) {
        on_frame(*frame);
      }
      if (daemon_.closed()) return;
    }
  }

 private:
  void on_frame(const wire::Frame& frame) {
    switch (frame.header.kind) {
      case wire::ShipSetup::kKind:
        setup_ = frame.as<wire::ShipSetup>();
        return;
      case wire::FromClient::kKind:
        return on_upload(frame.as<wire::FromClient>());
      case wire::ShipWant::kKind:
        return on_want(frame.header.sender, frame.as<wire::ShipWant>());
      case wire::ShipPiece::kKind:
        return on_piece(frame.as<wire::ShipPiece>());
      case wire::ShipFailed::kKind:
        return on_failed(frame.as<wire::ShipFailed>());
      case wire::ShipUnpack::kKind:
        return on_unpack(frame.as<wire::ShipUnpack>());
      case wire::ShipSurvey::kKind:
        return on_survey(frame.as<wire::ShipSurvey>());
      case wire::ShipRelinked::kKind:
        for (auto& [id, transfer] : transfers_) transfer.ask_afresh();
        return;
      case wire::ShipRelease::kKind:
        return on_release(frame.as<wire::ShipRelease>().id);
      default:
        fail("there is no frame of kind {}", frame.header.kind);
    }
  }

  Transfer* find(std::uint64_t id) {
    const auto found = transfers_.find(id);
    return found != transfers_.end() ? &found->second : nullptr;
  }

  Transfer& find_or_begin(const wire::Shipment& shipment) {
    const auto [entry, is_new] = transfers_.try_emplace(shipment.id, daemon_, setup_, shipment);
    if (is_new) entry->second.ask_afresh();
    return entry->second;
  }

  void on_upload(const wire::FromClient& request) {
    const auto upload = wire::decode<wire::ShipUpload>(request.payload);
    wire::Reply reply;
    try {
      if (upload.offset > 0 && find(upload.shipment.id) == nullptr) fail("{}", kLost);
      find_or_begin(upload.shipment).take(upload.offset, upload.data.view());
    } catch (const Error& error) {
      reply = {Status::system, here(error.what())};
      abandon(upload.shipment.id, reply.message);
    }
    daemon_.send(
        wire::ToClient{request.client, request.kind, request.tag, Bytes(wire::encode(reply))});
  }

  void on_want(HostIndex child, const wire::ShipWant& want) {
    // A child that is only making room was told when this host gave up.
    if (!want.rewinds && find(want.shipment.id) == nullptr) return;
    find_or_begin(want.shipment).on_want(child, want);
    require_at_root(want.shipment.id);
  }

  void on_unpack(const wire::ShipUnpack& order) {
    find_or_begin(order.shipment).unpack_for(order.job);
    require_at_root(order.shipment.id);
  }

  // The root has nobody to ask.
  void require_at_root(std::uint64_t id) {
    if (setup_.is_root && !find(id)->is_whole()) abandon(id, here(kLost));
  }

  void on_piece(const wire::ShipPiece& piece) try {
    if (Transfer* transfer = find(piece.id)) transfer->take(piece.offset, piece.data.view());
  } catch (const Error& error) {
    abandon(piece.id, setup_.has_children ? here(error.what()) : error.what());
  }

  void on_failed(const wire::ShipFailed& failure) {
    for (const std::uint64_t id : ids()) {
      if ((failure.id == 0 || failure.id == id) && !find(id)->is_whole())
        abandon(id, failure.problem);
    }
  }

  void on_survey(const wire::ShipSurvey& order) {
    Transfer* transfer = find(order.id);
    daemon_.send(wire::ShipAnswer{order.job, transfer ? transfer->news_of_results() : ""});
  }

  void on_release(std::uint64_t id) {
    abandon(id, "the job has ended");
    transfers_.erase(id);
  }

  bool work() {
    bool has_worked = false;
    for (const std::uint64_t id : ids()) {
      try {
        has_worked |= find(id)->work();
      } catch (const Error& error) {
        abandon(id, here(error.what()));
      }
    }
    return has_worked;
  }

  // The next job or child to ask starts it afresh. Copies that ranks may be using stay.
  void abandon(std::uint64_t id, const std::string& problem) {
    Transfer* transfer = find(id);
    if (transfer == nullptr) return;
    transfer->give_up(problem);
    if (!transfer->has_ready_copies()) transfers_.erase(id);
  }

  std::vector<std::uint64_t> ids() const {
    std::vector<std::uint64_t> all;
    all.reserve(transfers_.size());
    for (const auto& [id, transfer] : transfers_) all.push_back(id);
    return all;
  }

  std::string here(std::string_view problem) const {
    return fmt::format("on {}, {}", printable(setup_.host), problem);
  }

  static constexpr std::string_view kLost = "the shipped files are no longer held";

  FrameConnection daemon_{Fd(STDIN_FILENO)};
  wire::ShipSetup setup_;
  std::map<std::uint64_t, Transfer> transfers_;
};

}  // namespace
}  // namespace convene::ship

int main() try {
  // A scheduler signals every process of a job, and this one must stay to clean up. With SIGXFSZ
  // blocked, a limit on the size of files is an error like any other.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  umask(0);
  convene::ship::Depot().run();
  return 0;
} catch (const std::exception& error) {
  convene::write_all(STDERR_FILENO, fmt::format("convene-ship: {}\n", error.what()));
  return 1;
}
