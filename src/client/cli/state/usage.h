// CPU and memory by rank, from one sample of the jobs to the next.
#pragma once

#include <map>

#include "client/cli/state/snapshot.h"
#include "client/display/json.h"
#include "client/display/screen.h"

namespace convene {

class Usage {
 public:
  void update(std::vector<Snapshot> jobs);
  // A row for each rank if they fit the screen, else one for each host, the busiest first.
  std::string render(const Screen& screen) const;
  Json to_json() const;

 private:
  struct Row;

  std::optional<double> cpu_percent(const Snapshot& job, Rank rank) const;
  std::vector<Row> rows(bool by_host) const;

  std::vector<Snapshot> jobs_;
  std::map<std::string, std::vector<RankView>> earlier_;  // by job
};

}  // namespace convene
