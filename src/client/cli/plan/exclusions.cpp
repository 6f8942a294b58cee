#include "client/cli/plan/exclusions.h"

#include "client/display/console.h"
#include "common/base/listing.h"

namespace convene {

Exclusions::Exclusions(const HostOptions& options) : options_(options) {
  for (const ListedHost& host : options.excluded.hosts()) {
    if (this_host_.is_called(host.name)) names_of_this_host_.push_back(host.name);
  }
}

bool Exclusions::covers(std::string_view host) {
  if ((options_.excludes_this_host || !names_of_this_host_.empty()) && this_host_.is_called(host)) {
    matched_.insert(names_of_this_host_.begin(), names_of_this_host_.end());
    return true;
  }
  const ListedHost* excluded = options_.excluded.find(host);
  if (excluded != nullptr) matched_.insert(excluded->name);
  return excluded != nullptr;
}

void Exclusions::warn_of_unmatched() const {
  std::vector<std::string> unmatched;
  for (const ListedHost& host : options_.excluded.hosts()) {
    if (!matched_.contains(host.name)) unmatched.push_back(host.name);
  }
  if (unmatched.empty()) return;
  say(fmt::format("--exclude names {}, which {} not among the hosts", name_some(unmatched),
                  unmatched.size() == 1 ? "is" : "are"));
}

}  // namespace convene
