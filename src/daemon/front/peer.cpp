#include "daemon/front/peer.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/log.h"
#include "daemon/front/peers.h"
#include "daemon/front/pmi_stream.h"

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

Peer::Peer(Peers& table, Fd fd, std::uint32_t serial, bool is_pmi)
    : table_(table), serial_(serial), owned_stream_(make_stream(std::move(fd), is_pmi)) {}

std::unique_ptr<io::Stream> Peer::make_stream(Fd fd, bool is_pmi) {
  io::Stream::Handlers handlers{.on_bytes = [this](wire::Inbox&) { serve(); },
                                .on_closed = [this](int) { close({}); }};
  if (!is_pmi) return std::make_unique<io::Stream>(table_.loop_, std::move(fd), handlers);
  return std::make_unique<PmiStream>(table_.loop_, std::move(fd), handlers,
                                     [this] { return on_lull(); });
}

core::Node& Peer::core() {
  return table_.core_();
}

const core::Node& Peer::view() {
  return table_.view_;
}

wire::ClientId Peer::client_id() const {
  return wire::client_id(table_.view_.context().shape.self(), serial_);
}

bool Peer::pass_on(const core::FrontEvent& event) {
  return state_ != PeerState::closed && table_.on_front_event_(event);
}

// Until it has admitted a rank, a PMIx server may start afresh with that rank's libpmix, and would
// forget which keys are wanted.
void Peer::tell_of_wants_once_serving() {
  if (state_ != PeerState::proxy || hears_of_wants_) return;
  hears_of_wants_ =
      std::ranges::any_of(view().context().jobs.at(proc_.job).ranks,
                          [](const auto& rank) { return rank.front == core::Front::pmix; });
  if (hears_of_wants_) table_.on_proxy_ready(*this);
}

// Whether it is fetching keys one after the other.
bool Peer::is_chatty() const {
  constexpr std::size_t kRepliesOfAStartUp = 12;
  return (state_ == PeerState::pmi1 || state_ == PeerState::pmi2) &&
         replies_in_a_row_ >= kRepliesOfAStartUp;
}

bool Peer::on_lull() {
  return is_chatty() && table_.yielder_.yield();
}

void Peer::serve() {
  if (state_ == PeerState::closed || stream_.inbox().size() == 0) return;
  if (proc_.job != 0 && !view().context().jobs.contains(proc_.job)) return close({});
  const std::size_t sends_before = sends_;
  session_->on_bytes(stream_.inbox());
  tell_of_wants_once_serving();
  if (sends_ > sends_before) {
    ++replies_in_a_row_;
    return;
  }
  // It waits for something, such as a barrier, so its run of gets is over.
  replies_in_a_row_ = 0;
}

void Peer::identify(PeerState state, Proc proc) {
  if (state_ == PeerState::closed) return;
  state_ = state;
  proc_ = proc;
  if (ident_deadline_) ident_deadline_->cancel();
  if (state == PeerState::control) table_.clients_[serial_] = this;
  if (state == PeerState::pmi_unused) table_.by_proc_[proc] = this;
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
  ++sends_;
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

void Peer::in_background(std::function<void()> work, std::function<void()> then) {
  if (task_ && task_->is_running()) fail("an earlier request is still being read");
  task_.emplace(table_.loop_, std::move(work), [this, then = std::move(then)] {
    if (state_ != PeerState::closed && view().context().jobs.contains(proc_.job)) then();
  });
}

std::optional<wire::Reply> Peer::dead_ranks(Proc caller, const core::Ticket& ticket,
                                            std::uint32_t at_least) {
  return table_.death_watch_.ask(caller.job, ticket, at_least);
}

void Peer::close(std::string_view why) {
  if (state_ == PeerState::closed) return;
  if (!why.empty()) {
    log(LogLevel::warn, "dropped connection {} ({}): {}", fd(), name_of(state_), why);
  }
  stream_.close();
  if (ident_deadline_) ident_deadline_->cancel();
  table_.remove(*this);
  state_ = PeerState::closed;
}

}  // namespace convene::front
