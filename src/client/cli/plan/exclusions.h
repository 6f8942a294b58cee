#pragma once

#include <set>

#include "client/cli/plan/host_options.h"
#include "common/hosts/host_names.h"

namespace convene {

// The hosts that the options leave out. Any name of this host stands for all of its names.
class Exclusions {
 public:
  explicit Exclusions(const HostOptions& options);

  bool covers(std::string_view host);
  // Names those that covers() has never met. They may be misspelt, but they may as well be a
  // standing list of bad hosts, so this is no error.
  void warn_of_unmatched() const;

 private:
  const HostOptions& options_;
  ThisHost this_host_;
  std::vector<std::string> names_of_this_host_;  // among the excluded
  std::set<std::string> matched_;
};

}  // namespace convene
