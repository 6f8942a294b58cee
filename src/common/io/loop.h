// libevent, behind three small classes.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "common/base/ids.h"

struct event;
struct event_base;

namespace convene::io {

using Callback = std::function<void()>;

class Loop;

class Event {
 public:
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

 protected:
  Event(Loop& loop, int fd, short what, Callback callback);
  event* event_;

 private:
  Loop& loop_;
  Callback callback_;
};

// Calls back for as long as a descriptor is ready. Destroy it before the descriptor is closed.
class Watch : public Event {
 public:
  enum Direction { readable, writable };
  // With `on_change`, it calls back only when the descriptor has become ready anew.
  Watch(Loop& loop, int fd, Direction direction, Callback callback, bool enabled = true,
        bool on_change = false);
  void enable(bool enabled);
  bool is_enabled() const { return enabled_; }

 private:
  bool enabled_ = false;
};

class Timer : public Event {
 public:
  Timer(Loop& loop, Callback callback);
  void start(Millis delay);
  // Fires before the loop next waits, once however often it is asked. Costs no system call.
  void soon();
  void cancel();
  bool is_pending() const;
};

class Loop {
 public:
  Loop();
  ~Loop();

  // Until `stop`. An exception from a callback comes out of here.
  void run();
  void stop();
  // Destroys an object once the callback that is running, which may be its own, has returned.
  void discard(std::shared_ptr<void> object);

 private:
  friend class Event;
  event_base* base_;
  std::exception_ptr error_;
  std::vector<std::shared_ptr<void>> discarded_;
};

}  // namespace convene::io
