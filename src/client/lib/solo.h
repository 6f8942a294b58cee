// Outside a job, this answers in the daemon's place for a job of one.
#pragma once

#include <map>

#include "common/wire/rank_messages.h"

namespace convene::client {

class Solo {
 public:
  // The rank's own puts have been searched already, and there is no other rank to wait for.
  static wire::Reply answer(const wire::Get& request);
  static wire::Reply answer(const wire::Attribute& request);
  static wire::Reply answer(const wire::DeadRanks& request);
  static wire::Reply answer(const wire::Spawn& request);
  wire::Reply answer(const wire::Publish& request);
  wire::Reply answer(const wire::Lookup& request);
  wire::Reply answer(const wire::Unpublish& request);
  // The rest have nothing to do.
  template <class Message>
  static wire::Reply answer(const Message&) {
    return {};
  }

 private:
  std::map<std::string, Bytes> names_;
};

}  // namespace convene::client
