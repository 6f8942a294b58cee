// Host names as users write them: "node[01-04]", "rack[1-2]n[1,3]", "10.0.0.1", "[fe80::1]".
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace convene {

// The names that `pattern` stands for. Throws, before expanding it, if they are more than `room`,
// and for any name that ssh or a shell could take for something else.
std::vector<std::string> expand_host_pattern(std::string_view pattern, std::size_t room);

void check_user_name(std::string_view user);
bool is_ipv6_address(std::string_view text);

// Splits at the commas outside brackets, trims the parts and drops empty ones.
std::vector<std::string_view> split_host_list(std::string_view list);

// Tells which names mean this host without asking a name service, which can take seconds.
class ThisHost {
 public:
  ThisHost();
  const std::string& name() const { return name_; }
  bool is_called(std::string_view name);

 private:
  bool has_whole_name(const std::string& name);
  bool has_address(const std::string& address);

  std::string name_;
  std::string key_;
  std::vector<std::string> addresses_;  // read when first needed
};

}  // namespace convene
