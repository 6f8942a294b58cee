// Sends a copy of convene down one login. It takes a process of its own, `convened --send`, so that
// the daemon never waits for a disk or for a slow host.
#pragma once

#include <string>
#include <vector>

#include "common/wire/codec.h"

namespace convene::travel {

// What `convened --send` gets on its standard input.
struct SendOrder {
  std::vector<std::string> login;  // runs command_to_receive(tag) on the other host
  std::string tag;
  std::vector<std::string> command;  // as it would run where convene is installed
  std::string input;                 // for that command

  void fields(wire::Fields& f) {
    f("login", login)("tag", tag)("command", command)("input", input);
  }
};

// Runs the login, writes the stream to it, and ends as it does. Throws Error.
int send_copy();

}  // namespace convene::travel
