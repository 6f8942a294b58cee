// A shell script that gathers facts about a host. It needs nothing of convene's there.
#pragma once

#include <string>
#include <vector>

namespace convene::doctor {

// What the script expects on its standard input.
inline constexpr char kProbeInput[] = "convene\n";

// The words of the command. `program` may be empty, and so may `directory`, for a
// job that runs among copies. Any further words name files, whose checksums become the facts file0,
// file1 and so on.
std::vector<std::string> probe_command(const std::string& directory, const std::string& program);

class Facts {
 public:
  explicit Facts(std::string_view output);

  bool script_ran() const { return script_ran_; }
  bool are_complete() const { return !all("end").empty(); }
  // What the shell printed before the script began.
  const std::string& noise() const { return noise_; }
  std::vector<std::string> all(std::string_view name) const;
  std::string operator[](std::string_view name) const;

 private:
  bool script_ran_ = false;
  std::string noise_;
  std::vector<std::string> entries_;
};

}  // namespace convene::doctor
