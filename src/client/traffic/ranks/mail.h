// Messages through the daemons, so that they arrive whatever the state of the fabric. Each is a
// published name with a serial number, or several names if it is long.
#pragma once

#include <convene/convene.hpp>
#include <optional>

#include "common/base/bytes.h"
#include "common/base/ids.h"

namespace convene::traffic {

// All that one rank sends, as its writer or one of its readers sees it.
class Mail {
 public:
  Mail(Client& client, Rank writer);

  void send(std::string_view message);
  std::optional<Bytes> receive(Millis patience);
  // Unpublishes what has been sent or received here. Every reader must be past it.
  void discard();

 private:
  std::string name_of(std::uint64_t serial) const { return prefix_ + std::to_string(serial); }

  Client& client_;
  std::string prefix_;
  std::uint64_t next_ = 0;
  std::uint64_t discarded_ = 0;
  std::string partial_;
};

inline Rank leader_of(const Client& client) {
  return client.size() - 1;
}

}  // namespace convene::traffic
