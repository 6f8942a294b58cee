#include "client/lib/client.h"

#include <cstdlib>

#include "client/lib/failure.h"
#include "client/lib/roster.h"
#include "common/base/text.h"

namespace convene::client {
namespace {

// How long past a time limit a daemon may take to answer, so that a limit of 0 still gets answers.
constexpr Millis kReplyGrace = 2000;

std::string_view variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

wire::Ident ident_from_environment() {
  const auto rank = parse_number<Rank>(variable("CONVENE_RANK"));
  if (!rank) refuse(Status::invalid, "CONVENE_SOCKET is set, but CONVENE_RANK is not a number");
  return {.job = std::string(variable("CONVENE_JOB")), .rank = *rank};
}

std::string_view value_or_throw(const Call& call) {
  if (call.status != Status::ok) throw Failure(call.status, call.message);
  return call.value;
}

}  // namespace

Client::Client() : socket_path_(variable("CONVENE_SOCKET")) {
  if (socket_path_.empty()) {
    solo_.emplace();
    job_ = {.size = 1, .local_ranks = RankSet::only(0), .quota = limits::kJobData};
  } else {
    ident_ = ident_from_environment();
    job_ = channel_.open(socket_path_, ident_);
  }
  puts_.set_quota(job_.quota);
  roster::add(this, &mutex_);
}

Client::~Client() {
  roster::remove(this);
}

void Client::connect_if_needed() {
  if (!solo_ && channel_.needs_opening()) channel_.open(socket_path_, ident_);
}

void Client::answer_locally(Call& call, const wire::Reply& reply) {
  if (call.on_reply) call.on_reply(call, reply, {});
  channel_.finish(call, reply.status, reply.message);
}

std::string_view Client::result_of(Lock& lock, const Call& call, Millis timeout) {
  if (!channel_.await(lock, call, Deadline(timeout < 0 ? kForever : timeout + kReplyGrace))) {
    refuse(Status::timeout, "the daemon has not answered within {} ms", timeout);
  }
  return value_or_throw(call);
}

void Client::commit(Lock& lock) {
  connect_if_needed();
  while (puts_.has_unsent()) ask(lock, wire::Put{puts_.take_batch()}, timeout_);
}

CallPtr Client::start_fence(Lock& lock, const RankSet& ranks, bool collect) {
  connect_if_needed();
  wire::Fence request{.collect = collect, .entries = puts_.take_batch()};
  while (puts_.has_unsent()) {
    ask(lock, wire::Put{std::move(request.entries)}, timeout_);
    request.entries = puts_.take_batch();
  }
  if (!ranks.empty()) request.members.push_back({.ranks = ranks});
  auto call = std::make_shared<Call>();
  if (!solo_) {
    call->on_reply = [this, carried = puts_.serial()](Call&, const wire::Reply& reply, Fd segment) {
      if (reply.status == Status::ok) puts_.settle(carried);
      values_.forget_fetched();
      if (reply.segment_size != 0) values_.add_segment(segment, reply.segment_size);
    };
  }
  send(request, call);
  return call;
}

// A rank cannot leave a fence, so after a time limit the same call waits for the same fence.
void Client::fence(Lock& lock, const RankSet& ranks, bool collect) {
  const Deadline deadline(timeout_);
  CallPtr call;
  if (timed_out_fences_.contains(ranks)) commit(lock);
  if (auto earlier = timed_out_fences_.extract(ranks)) {
    call = std::move(earlier.mapped());
  } else {
    call = start_fence(lock, ranks, collect);
  }
  if (!channel_.await(lock, *call, deadline)) {
    timed_out_fences_.emplace(ranks, call);
    refuse(Status::timeout, "the fence has not ended within {} ms", timeout_);
  }
  value_or_throw(*call);
}

std::optional<std::string_view> Client::find_locally(Rank rank, std::string_view key) {
  const wire::Entry* own = rank == ident_.rank ? puts_.find_unsettled(key) : nullptr;
  const auto found = own != nullptr ? Values::Found{own->scope, values_.lend(own->value.view())}
                                    : values_.find({job_.job, rank}, key);
  if (!found) return std::nullopt;
  if (!is_visible(found->scope, job_.local_ranks.contains(rank))) {
    refuse(Status::scope, "rank {} put '{}' for {} only", rank, key,
           found->scope == Scope::local ? "its own host" : "other hosts");
  }
  return found->value;
}

CallPtr Client::fetch(Rank rank, std::string_view key, Millis timeout) {
  auto call = std::make_shared<Call>();
  call->on_reply = [this, rank, name = std::string(key), epoch = values_.epoch()](
                       Call& self, const wire::Reply& reply, Fd) {
    if (reply.status != Status::ok) return;
    self.value = values_.lend(reply.value.view());
    if (epoch == values_.epoch()) values_.remember_fetched(rank, name, self.value);
  };
  send(wire::Get{.rank = rank, .key = std::string(key), .timeout = timeout}, call);
  return call;
}

CallPtr Client::start_get(Rank rank, std::string_view key) {
  Call known{.done = true};
  try {
    const auto value = find_locally(rank, key);
    if (value) known.value = *value;
    known.done = value.has_value();
  } catch (const Failure& failure) {
    known.status = failure.status();
    known.message = failure.what();
  }
  return known.done ? std::make_shared<Call>(std::move(known)) : fetch(rank, key, kForever);
}

std::string_view Client::get(Lock& lock, Rank rank, std::string_view key) {
  if (const auto value = find_locally(rank, key)) return *value;
  return result_of(lock, *fetch(rank, key, timeout_), timeout_);
}

void Client::hand_out(Lock& lock, Call& call) {
  channel_.flush(lock, Deadline(timeout_));
  channel_.watch(call);
}

bool Client::await(Lock& lock, Call& call, Millis timeout) {
  if (!channel_.await(lock, call, Deadline(timeout))) return false;
  channel_.unwatch(call);
  return true;
}

int Client::poll_descriptor() {
  connect_if_needed();
  return channel_.poll_descriptor();
}

// The rank has finished only when the process that joined has closed its last client.
void Client::say_goodbye(Lock& lock) {
  const bool is_last = !inherited_ && roster::note_finalized();
  if (puts_.has_unsent()) commit(lock);
  if (is_last) ask(lock, wire::Finalize{}, timeout_);
}

void Client::finalize(Lock& lock) {
  std::exception_ptr trouble;
  try {
    say_goodbye(lock);
  } catch (const std::exception&) {
    trouble = std::current_exception();
  }
  channel_.end(Status::invalid, "the client has been finalized");
  if (trouble) std::rethrow_exception(trouble);
}

// The child will not see the parent's later fences, so what it knows would grow stale.
void Client::on_forked() {
  inherited_ = true;
  channel_.disown();
  timed_out_fences_.clear();
  puts_.drop_unsent();
  values_.forget_segments();
  values_.forget_fetched();
}

}  // namespace convene::client
