#include "common/io/loop.h"

#include <event2/event.h>

#include <utility>

#include "common/base/error.h"

namespace convene::io {

Event::Event(Loop& loop, int fd, short what, Callback callback)
    : loop_(loop), callback_(std::move(callback)) {
  const auto dispatch = [](evutil_socket_t, short, void* argument) {
    Event& self = *static_cast<Event*>(argument);
    Loop& owner = self.loop_;
    try {
      self.callback_();
      while (!owner.discarded_.empty()) std::exchange(owner.discarded_, {});
    } catch (...) {  // it must not unwind through libevent
      owner.error_ = std::current_exception();
      owner.stop();
    }
  };
  event_ = event_new(loop.base_, fd, what, dispatch, this);
  if (event_ == nullptr) throw std::bad_alloc();
}

Event::~Event() {
  event_free(event_);
}

Watch::Watch(Loop& loop, int fd, Direction direction, Callback callback, bool enabled,
             bool on_change)
    : Event(loop, fd,
            EV_PERSIST | (on_change ? EV_ET : 0) | (direction == readable ? EV_READ : EV_WRITE),
            std::move(callback)) {
  enable(enabled);
}

void Watch::enable(bool enabled) {
  if (std::exchange(enabled_, enabled) == enabled) return;
  if (!enabled) {
    event_del(event_);
  } else if (event_add(event_, nullptr) != 0) {
    fail_errno("cannot watch a descriptor");
  }
}

Timer::Timer(Loop& loop, Callback callback) : Event(loop, -1, 0, std::move(callback)) {}

void Timer::start(Millis delay) {
  delay = std::max<Millis>(delay, 0);
  const timeval interval{delay / 1000, delay % 1000 * 1000};
  event_add(event_, &interval);
}

void Timer::soon() {
  event_active(event_, EV_TIMEOUT, 1);
}

void Timer::cancel() {
  event_del(event_);
}

bool Timer::is_pending() const {
  return event_pending(event_, EV_TIMEOUT, nullptr) != 0;
}

Loop::Loop() {
  event_config* config = event_config_new();
  event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
  base_ = event_base_new_with_config(config);
  event_config_free(config);
  if (base_ == nullptr) fail_errno("cannot make an event loop");
}

Loop::~Loop() {
  discarded_.clear();
  event_base_free(base_);
}

void Loop::run() {
  event_base_loop(base_, EVLOOP_NO_EXIT_ON_EMPTY);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Loop::stop() {
  event_base_loopbreak(base_);
}

void Loop::discard(std::shared_ptr<void> object) {
  discarded_.push_back(std::move(object));
}

}  // namespace convene::io
