#pragma once

#include "daemon/core/context.h"

namespace convene::core {

// A rank that waits for the root's reply.
struct Asker {
  HostIndex host = 0;
  WaitId wait = 0;
  JobNumber job = 0;
  std::strong_ordering operator<=>(const Asker&) const = default;
  void tell(Context& context, wire::Reply reply) const {
    context.send(host, wire::Told{wait, std::move(reply)});
  }
};

// The names that ranks publish, for the whole tree. None outlasts its publisher's run.
class Names {
 public:
  explicit Names(Context& context) : context_(context) {}

  wire::Reply publish(JobNumber run, const wire::Publish& request);
  wire::Reply unpublish(JobNumber run, const wire::Unpublish& request);
  void look_up(const Asker& asker, const wire::Lookup& request);
  void forget_lookups_of(JobNumber job);
  void forget_names_of(JobNumber run);

  Millis next_deadline() const { return deadlines_.next(); }
  void on_deadline();
  bool is_idle() const { return names_.empty() && lookups_.empty(); }

 private:
  using Lookup = std::pair<std::string, Asker>;
  struct Name {
    JobNumber run;
    Bytes value;
    bool until_read;
  };

  bool answer(const Asker& asker, const std::string& name);

  Context& context_;
  std::map<std::string, Name> names_;
  std::set<Lookup> lookups_;
  Agenda<Lookup> deadlines_;
};

}  // namespace convene::core
