// The findings, as text and as JSON.
#pragma once

#include "client/cli/doctor/findings.h"

namespace convene::doctor {

struct Report {
  std::vector<std::string> hosts;  // none for what concerns them all together
  std::vector<Finding> findings;
};

std::size_t count_problems(const std::vector<Report>& reports);
// Hosts with the same findings are listed together.
std::string as_text(const std::vector<Report>& reports);
std::string as_json(const std::vector<Report>& reports);

}  // namespace convene::doctor
