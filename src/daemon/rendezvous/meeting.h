// What the leader and the followers of a rendezvous have in common.
#pragma once

#include <functional>
#include <string>

#include "common/io/stream.h"
#include "common/wire/rendezvous_messages.h"

namespace convene::rendezvous {

using namespace wire::rendezvous;

inline constexpr Millis kBeat = 500;
inline constexpr Millis kLongestPause = 1000;  // between a follower's calls
// When a copy first says what it is waiting for, and how often after that.
inline constexpr Millis kFirstRemark = 5000;
inline constexpr Millis kRemarkInterval = 60000;

struct Meeting {
  io::Loop& loop;
  io::Stream& command;  // the `convene run` that started this program
  Meet terms;
  std::string key;  // made from the secret
  Millis deadline;  // for the job to start

  template <class Message>
  void tell_command(const Message& message) const {
    command.send(std::string_view(wire::frame_of(message)));
  }
  // Ends this program.
  void conclude(const Outcome& outcome) const {
    tell_command(outcome);
    command.flush();
    loop.stop();
  }
  std::string place() const;  // "HOST:PORT"
};

// A copy's part in the meeting.
class Role {
 public:
  virtual ~Role() = default;
  virtual void on_command(const wire::Frame& frame) = 0;
  virtual void on_command_gone() = 0;
};

}  // namespace convene::rendezvous
