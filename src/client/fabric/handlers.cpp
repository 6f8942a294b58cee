#include "client/fabric/handlers.h"

#include <numeric>

#include "client/fabric/cuda.h"

namespace convene::fabric {
namespace {

thread_local const Handlers* serving = nullptr;

bool lies_within(const Buffer& part, const Buffer& whole) {
  const auto offset =
      reinterpret_cast<uintptr_t>(part.data) - reinterpret_cast<uintptr_t>(whole.data);
  return part.size == 0 || (offset <= whole.size && part.size <= whole.size - offset);
}

}  // namespace

void check_sealable(Pieces pieces, const Settings& settings) {
  if (!settings.secret.empty() && !on_host(pieces)) {
    throw Failure(CONVENE_ERR_UNSUPPORTED, "only host memory can be encrypted");
  }
}

void check_message(Pieces pieces, const UcxContext& context, const Settings& settings) {
  if (pieces.size() > CONVENE_MAX_PIECES) {
    throw Failure(CONVENE_ERR_LIMIT, "a message has {} pieces; the most is {}", pieces.size(),
                  CONVENE_MAX_PIECES);
  }
  if (total_size(pieces) > CONVENE_MAX_MESSAGE) {
    throw Failure(CONVENE_ERR_LIMIT, "a message has {} bytes; the most is 1 GiB",
                  total_size(pieces));
  }
  context.check(pieces);
  check_sealable(pieces, settings);
}

void Call::run() {
  const convene_handler_t& handler = *request->handler;
  try {
    const int status = handler.run(reinterpret_cast<convene_call_t*>(this), handler.arg);
    if (status == 0 && reason.empty()) return;
    if (reason.empty()) reason = fmt::format("it returned {}", status);
  } catch (...) {
    reason = current_failure().what();
  }
  failure = Failure(CONVENE_ERR_HANDLER, "function {} failed: {}", request->frame.code, reason);
}

Buffer Call::piece(size_t index) const {
  const std::vector<uint32_t>& sizes = request->frame.pieces;
  if (index >= piece_count()) return {};
  if (sizes.empty()) return request->body;
  return slice(request->body, std::accumulate(sizes.data(), &sizes[index], size_t{0}),
               sizes[index]);
}

void Call::set_reply(Pieces pieces, void (*release)(void*), void* arg) {
  std::shared_ptr<void> owner;
  if (release != nullptr) owner.reset(arg, release);
  check_message(pieces, context, settings);
  const auto in_request = [this](const Buffer& part) { return lies_within(part, request->body); };
  if (release != nullptr || std::all_of(pieces.begin(), pieces.end(), in_request)) {
    reply.assign(pieces.begin(), pieces.end());
  } else if (on_host(pieces)) {
    auto copy = std::make_shared<Block>(Block::copy_of(pieces));
    reply = {copy->buffer()};
    owner = std::move(copy);
  } else {
    throw Failure(CONVENE_ERR_INVALID, "a reply in GPU memory needs a release function");
  }
  reply_owner = std::move(owner);
}

void Handlers::add(uint32_t function, const convene_handler_t& handler) {
  if (handler.run == nullptr)
    throw Failure(CONVENE_ERR_INVALID, "a handler needs a function to run");
  const std::lock_guard lock(mutex_);
  if (!table_.emplace(function, handler).second) {
    throw Failure(CONVENE_ERR_EXISTS, "function {} already has a handler", function);
  }
}

const convene_handler_t* Handlers::find(uint32_t function) const {
  const std::lock_guard lock(mutex_);
  const auto found = table_.find(function);
  return found == table_.end() ? nullptr : &found->second;
}

void Handlers::enqueue(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  if (idle_ <= jobs_.size() && threads_.size() < settings_.handler_threads) {
    threads_.push_back(start_thread("convene-handler", [this] { serve(); }));
  }
  jobs_.push_back(std::move(job));
  lock.unlock();
  changed_.notify_one();
}

void Handlers::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

bool Handlers::is_calling() const {
  return serving == this;
}

void Handlers::serve() {
  serving = this;
  use_cuda_context(settings_.cuda_context);
  while (true) {
    std::unique_lock lock(mutex_);
    ++idle_;
    changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) return;
    const auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace convene::fabric
