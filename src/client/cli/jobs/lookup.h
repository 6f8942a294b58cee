// What a user means by an id or a name. With neither, it is the only job that has not ended.
#pragma once

#include "client/cli/jobs/subject.h"

namespace convene {

// What has not ended goes first, and then the latest. Of a detached launcher this gives only the
// log. Throws if several match, or if none does while a tree is silent. A pool narrows the search.
Subject identify(const std::string& id_or_name, std::string_view pool = {});
// The same with the job that the log names, and it throws if nothing is found.
Subject require_subject(const std::string& id_or_name);
// The same, but for one that has ended it throws an Error that says how.
FoundJob require_job(const std::string& id_or_name);

// Why identify() found nothing.
std::string describe_absence(std::string_view id_or_name, std::string_view pool = {});

}  // namespace convene
