// The environments of queued runs. They are most of a run's size and nearly all alike, so each
// distinct variable is kept once.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

namespace convene::core {

class SharedVariables {
  using Table = std::unordered_map<std::string, std::size_t>;  // with how many hold each

 public:
  using Environment = std::vector<Table::value_type*>;

  Environment share(std::vector<std::string> variables) {
    Environment environment;
    environment.reserve(variables.size());
    for (std::string& variable : variables) {
      Table::value_type& entry = *table_.try_emplace(std::move(variable)).first;
      if (entry.second++ == 0) bytes_ += entry.first.size();
      environment.push_back(&entry);
    }
    return environment;
  }

  void release(const Environment& environment) {
    for (Table::value_type* entry : environment) {
      if (--entry->second > 0) continue;
      bytes_ -= entry->first.size();
      table_.erase(table_.find(entry->first));
    }
  }

  static std::vector<std::string> copy_of(const Environment& environment) {
    std::vector<std::string> variables;
    variables.reserve(environment.size());
    for (const Table::value_type* entry : environment) variables.push_back(entry->first);
    return variables;
  }

  std::size_t bytes() const { return bytes_; }

 private:
  Table table_;
  std::size_t bytes_ = 0;
};

}  // namespace convene::core
