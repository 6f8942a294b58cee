#pragma once

#include <cstdlib>

#include "common/base/error.h"
#include "common/hosts/host_list.h"

namespace convene::fuzzing {

// Whatever `read` accepts must be safe to hand to ssh and a shell.
template <class Read>
void check_hosts(Read read) {
  HostList list;
  try {
    read(list);
  } catch (const Error&) {
    return;
  }
  constexpr std::string_view kUnsafe(" \t\r\n\0'\"`$;&|<>()*?\\", 19);
  for (const ListedHost& host : list.hosts()) {
    for (const std::string& word : {host.name, host.user}) {
      if (word.starts_with('-') || word.find_first_of(kUnsafe) != std::string::npos) std::abort();
    }
    if (host.name.empty()) std::abort();
  }
}

}  // namespace convene::fuzzing
