// The launchers disagree on what the same words mean: how many ranks there are without -n, in what
// order they go over the hosts, and to what they are bound. A Dialect gathers the evidence for
// whose line this is.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace convene::mpiexec {

using Launchers = unsigned;
inline constexpr Launchers kOpenMpi4 = 1;
inline constexpr Launchers kOpenMpi5 = 2;
inline constexpr Launchers kMpich = 4;
inline constexpr Launchers kIntel = 8;
inline constexpr Launchers kOpenMpi = kOpenMpi4 | kOpenMpi5;
inline constexpr Launchers kHydra = kMpich | kIntel;
inline constexpr Launchers kAnyLauncher = kOpenMpi | kHydra;

class Dialect {
 public:
  // A line with the flags of two launchers is neither's.
  void note_flag(std::string_view name, std::string_view value);
  void declare(std::string_view personality);
  // Weaker evidence, which counts only where it does not contradict what is known.
  void note_variable(Launchers readers);
  void note_command(std::span<const std::string> words);
  // Which of a family's launchers the script would have found on PATH.
  void note_installation();

  bool is(Launchers some) const { return possible_ != 0 && (possible_ & ~some) == 0; }
  bool may_be(Launchers some) const { return possible_ == 0 || (possible_ & some) != 0; }
  // Whether the line or a variable tells the family, and not only the program's library.
  bool is_stated() const { return is_stated_; }

 private:
  void narrow(Launchers some);

  Launchers possible_ = kAnyLauncher;
  bool is_stated_ = false;
};

}  // namespace convene::mpiexec
