#pragma once

#include <list>

#include "common/wire/control_messages.h"
#include "daemon/exec/errand.h"

namespace convene::app {

class Daemon;

// Answers the questions that commands put to each host. An answer may take time, but never holds
// up the loop.
class Queries {
 public:
  explicit Queries(Daemon& daemon) : daemon_(daemon) {}

  void answer(const wire::Query& query);

 private:
  void reply(const wire::Query& query, Bytes body, std::string error = {});
  void answer_bind(const wire::Query& query);

  Daemon& daemon_;
  std::list<std::unique_ptr<exec::Errand>> errands_;
};

}  // namespace convene::app
