#include "common/base/log.h"
#include "daemon/front/peers.h"

namespace convene::front {
namespace {

// A client may have many replies on their way, but not more than it can have asked for.
constexpr std::size_t kRankQueueBytes = 256 * limits::kMiB;
constexpr std::size_t kRankQueueMessages = 2 * limits::kWaitsPerRank;
constexpr std::size_t kControlQueueBytes = 1024 * limits::kMiB;

}  // namespace

const char* name_of(PeerState state) {
  constexpr const char* kNames[] = {"awaiting_ident", "rank", "proxy", "control",
                                    "pmi_unused",     "pmi1", "pmi2",  "closed"};
  return kNames[static_cast<int>(state)];
}

Peer::Peer(Peers& table, Fd fd, std::uint32_t serial)
    : table_(table),
      serial_(serial),
      stream_(table.loop_, std::move(fd),
              {[this](wire::Inbox& inbox) { on_bytes(inbox); }, [this](int) { close({}); }}) {}

core::Node& Peer::core() {
  return table_.core_();
}

bool Peer::pass_on(const core::Aside& aside) {
  if (aside.kind == core::Aside::Kind::pmix_ready) table_.on_proxy_ready(*this);
  return table_.on_aside_(aside);
}

void Peer::on_bytes(wire::Inbox& inbox) {
  if (proc_.job != 0 && core().find_job(proc_.job) == nullptr) return close({});
  session_->on_bytes(inbox);
}

void Peer::identify(PeerState state, Proc proc) {
  if (state_ == PeerState::closed) return;
  state_ = state;
  proc_ = proc;
  if (ident_deadline_) ident_deadline_->cancel();
  if (state == PeerState::control) table_.clients_[serial_] = this;
  if (state == PeerState::pmi_unused) table_.special_[proc] = this;
  log(LogLevel::debug, "connection {} is now {}", fd(), name_of(state));
}

void Peer::send(Bytes bytes) {
  enforce_queue_limit();
  stream_.send(std::move(bytes));
}

void Peer::send(std::string_view bytes) {
  enforce_queue_limit();
  stream_.send(bytes);
}

void Peer::send(std::string_view bytes, std::shared_ptr<const Fd> file) {
  enforce_queue_limit();
  stream_.send(bytes, std::move(file));
}

void Peer::enforce_queue_limit() {
  sends_since_empty_ = queued() == 0 ? 0 : sends_since_empty_ + 1;
  const bool is_over =
      state_ == PeerState::control
          ? queued() > kControlQueueBytes
          : queued() > kRankQueueBytes ||
                (sends_since_empty_ > kRankQueueMessages && queued() > limits::kMiB);
  if (is_over) close("it does not read its replies");
}

std::shared_ptr<const Fd> Peer::file_for(const Bytes& segment) {
  if (segment.empty()) return nullptr;
  auto file = table_.sealed_file(segment);
  // A rank that misses a segment could go on reading values that have since been replaced.
  if (!file) close("there is no room for a fence's data");
  if (file == last_file_.lock()) return nullptr;
  last_file_ = file;
  return file;
}

void Peer::close(std::string_view why) {
  if (state_ == PeerState::closed) return;
  if (!why.empty())
    log(LogLevel::warn, "dropped connection {} ({}): {}", fd(), name_of(state_), why);
  stream_.close();
  if (ident_deadline_) ident_deadline_->cancel();
  table_.remove(*this);
  state_ = PeerState::closed;
}

}  // namespace convene::front
