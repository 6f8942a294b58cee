// Calls a daemon. It races connections to all of that daemon's addresses, since some of them may
// lead nowhere, and the first to prove that it holds the secret wins.
#pragma once

#include <map>

#include "common/wire/tree_messages.h"
#include "daemon/net/link.h"

namespace convene::net {

class Dialer {
 public:
  struct Call {
    wire::Redirect target;
    wire::Hello hello;
    Millis patience;             // for a connection
    Millis patience_once_heard;  // for the answer
    int rounds = 1;              // over the addresses
  };

  struct Outcome {
    std::shared_ptr<Link> link;  // which holds its further frames until it is handed over
    wire::Frame answer;
    std::string problem;            // if there is no link
    bool nothing_listens = false;   // at the first address
    bool has_other_secret = false;  // something has answered, but with the wrong proof
    std::string attempts;           // each address, with what went wrong there
  };

  // `on_done` is called once, later. It may discard the dialer, but not destroy it.
  Dialer(io::Loop& loop, std::string secret, Call call, std::function<void(Outcome)> on_done);

 private:
  void try_next_address();
  void on_failure(const std::string& address, const std::string& why);
  void on_established(const std::string& address);
  void give_up();
  void finish(Outcome outcome);

  io::Loop& loop_;
  std::string secret_;
  Call call_;
  std::function<void(Outcome)> on_done_;
  io::Timer next_;
  io::Timer deadline_;
  std::size_t tried_ = 0;
  int rounds_ = 0;
  bool has_other_secret_ = false;
  std::map<std::string, std::shared_ptr<Link>> attempts_;
  std::map<std::string, std::string> problems_;
};

}  // namespace convene::net
