// What `convene fabric` prints.
#pragma once

#include "client/traffic/diagnosis.h"
#include "client/traffic/results.h"

namespace convene::traffic {

enum class Metric { bandwidth, latency };

// Rows send and columns receive. Where figures do not fit it draws marks, and where those do not
// fit either, each mark stands for the worst link between two runs of hosts.
std::string heat_map(Metric metric, const Diagnosis& diagnosis, const Roster& roster,
                     const Display& display);

std::string check_text(const Diagnosis& diagnosis, const Roster& roster, const Display& display);
std::string check_json(const Diagnosis& diagnosis, const Roster& roster);
// One line that names the bad hosts and links; empty if there are none.
std::string check_finding(const Diagnosis& diagnosis, const Roster& roster);
std::vector<std::string> check_warnings(const Diagnosis& diagnosis, const Roster& roster);

std::string bench_text(const BenchResults& results, const Roster& roster, const Plan& plan);
std::string bench_csv(const BenchResults& results, const Roster& roster, const Plan& plan);
std::string bench_json(const BenchResults& results, const Roster& roster, const Plan& plan);
std::string bench_svg(const BenchResults& results, const Roster& roster, const Plan& plan);
// "put, pair, 2 followers, tcp on eth0"
std::string bench_title(const BenchResults& results, const Roster& roster, const Plan& plan);

}  // namespace convene::traffic
