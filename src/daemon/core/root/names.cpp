#include "daemon/core/root/names.h"

#include <fmt/core.h>

namespace convene::core {

wire::Reply Names::publish(JobNumber run, const wire::Publish& request) {
  if (wire::Reply refusal = check_key(request.name, "name"); refusal.failed()) return refusal;
  if (request.value.size() > limits::kNameValue || names_.size() >= limits::kNames) {
    return {Status::limit, fmt::format("there can be {} names, each with a value of {} bytes",
                                       limits::kNames, limits::kNameValue)};
  }
  const Name name{run, Bytes::copy_of(request.value.view()), request.until_read};
  if (!names_.try_emplace(request.name, name).second) {
    return {Status::exists, "the name is already published"};
  }
  auto lookup = lookups_.lower_bound({request.name, {}});
  while (lookup != lookups_.end() && lookup->first == request.name &&
         answer(lookup->second, request.name)) {
    deadlines_.cancel(*lookup);
    lookup = lookups_.erase(lookup);
  }
  return {};
}

wire::Reply Names::unpublish(JobNumber run, const wire::Unpublish& request) {
  const auto found = names_.find(request.name);
  if (found == names_.end() || found->second.run != run) {
    return {Status::not_found, "this job has not published the name"};
  }
  names_.erase(found);
  return {};
}

void Names::look_up(const Asker& asker, const wire::Lookup& request) {
  if (wire::Reply refusal = check_key(request.name, "name"); refusal.failed()) {
    return asker.tell(context_, std::move(refusal));
  }
  if (answer(asker, request.name)) return;
  if (request.timeout == 0) return asker.tell(context_, {Status::not_found, "no such name"});
  lookups_.emplace(request.name, asker);
  deadlines_.set({request.name, asker}, deadline_after(context_.now, request.timeout));
}

// Gives false if the name is not published.
bool Names::answer(const Asker& asker, const std::string& name) {
  const auto found = names_.find(name);
  if (found == names_.end()) return false;
  asker.tell(context_, {.value = found->second.value});
  if (found->second.until_read) names_.erase(found);
  return true;
}

void Names::on_deadline() {
  while (const auto lookup = deadlines_.take_due(context_.now)) {
    lookups_.erase(*lookup);
    lookup->second.tell(context_, {Status::timeout, "the name was not published in time"});
  }
}

void Names::forget_lookups_of(JobNumber job) {
  std::erase_if(lookups_, [&](const Lookup& lookup) {
    if (lookup.second.job == job) deadlines_.cancel(lookup);
    return lookup.second.job == job;
  });
}

void Names::forget_names_of(JobNumber run) {
  std::erase_if(names_, [&](const auto& entry) { return entry.second.run == run; });
}

}  // namespace convene::core
