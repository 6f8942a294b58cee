#include "daemon/exec/binder.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/os/system.h"

namespace convene::exec {
namespace {

constexpr Millis kTimeout = 60000;

wire::BindResult result_of(Subprocess::Outcome outcome) try {
  if (!outcome.succeeded()) fail("{}", outcome.describe());
  return wire::decode<wire::BindResult>(Bytes(std::move(outcome.output)));
} catch (const Error& error) {
  wire::BindResult failure;
  failure.error = fmt::format("convene-topo failed: {}", error.what());
  return failure;
}

}  // namespace

std::unique_ptr<Subprocess> ask_topology(io::Loop& loop, Children& children,
                                         const wire::BindRequest& request,
                                         std::function<void(wire::BindResult)> on_done) {
  Subprocess::Request subprocess{.argv = {path_of_program("convene-topo")},
                                 .input = wire::encode(request),
                                 .timeout = kTimeout};
  return std::make_unique<Subprocess>(loop, children, std::move(subprocess),
                                      [on_done = std::move(on_done)](Subprocess::Outcome outcome) {
                                        on_done(result_of(std::move(outcome)));
                                      });
}

Binder::Binder(io::Loop& loop, Children& children, wire::BindRequest request, const RankSet& ranks,
               std::function<void(wire::BindResult)> on_done)
    : loop_(loop),
      children_(children),
      request_(std::move(request)),
      on_done_(std::move(on_done)),
      turn_(loop, [this] { ask(); }) {
  request_.policy = request_.policy.for_ranks(ranks);
  request_.ranks = ranks.size();
  if (std::ranges::none_of(all_, [](Binder* other) { return bool(other->on_done_); })) turn_.soon();
  all_.push_back(this);
}

Binder::~Binder() {
  helper_.reset();
  unlink(request_.claim_path.c_str());
  all_.remove(this);
  advance_queue();
}

void Binder::advance_queue() {
  const auto first = std::ranges::find_if(all_, [](Binder* one) { return bool(one->on_done_); });
  if (first == all_.end()) return;
  (*first)->is_outdated_ = true;
  if (!(*first)->helper_) (*first)->turn_.soon();
}

void Binder::ask() {
  is_outdated_ = false;
  request_.held = {};
  for (const Binder* other : all_) request_.held.add(other->claim_);
  try {
    helper_ = ask_topology(loop_, children_, request_,
                           [this](wire::BindResult result) { on_answer(std::move(result)); });
  } catch (const Error& error) {
    on_answer({.error = error.what()});
  }
}

void Binder::on_answer(wire::BindResult result) {
  helper_.reset();
  if (result.must_wait) {
    if (is_outdated_) turn_.soon();
    return;
  }
  claim_ = result.claim;
  const auto on_done = std::exchange(on_done_, nullptr);
  advance_queue();
  on_done(std::move(result));
}

}  // namespace convene::exec
