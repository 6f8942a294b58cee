// What the hosts have, as far as the queue needs to know. Looking takes a host longer than starting
// a small job does, so the hosts are asked only when a job first depends on the answer.
#pragma once

#include "daemon/core/root/members.h"
#include "daemon/core/root/polls.h"

namespace convene::core {

// Whether a variable changes which devices a job's ranks find.
bool selects_devices(std::string_view entry);

class Hardware {
 public:
  using Counts = std::vector<std::uint32_t>;  // by host

  // Each is null if the job does not depend on it.
  struct View {
    const Counts* gpus = nullptr;
    const Counts* ranks = nullptr;  // that a host takes, if its hardware decides, as with --ppn gpu
    std::string_view problem;       // why a host has given no count
  };

  Hardware(const Context& context, const Members& members, Polls& polls)
      : context_(context), members_(members), polls_(polls) {}

  // Nothing until the hosts have answered. A view is good until the next call.
  std::optional<View> view_for(const wire::JobSpec& spec);
  // A host that failed to answer counts as having nothing, and should get another chance.
  void forget();

 private:
  struct Survey {
    Counts counts;  // empty until it is answered
    std::string problem;
    std::uint64_t epoch = 0;  // of the Members that were asked
    Millis stale_at = kNever;
  };

  const Survey& count(const wire::BindingPolicy& policy, const wire::JobSpec& spec);
  void on_answers(Survey& survey, HostSet asked, const std::vector<wire::Answer>& answers) const;

  const Context& context_;
  const Members& members_;
  Polls& polls_;
  std::map<std::string, Survey> surveys_;  // by the encoded question
};

}  // namespace convene::core
