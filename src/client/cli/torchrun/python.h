// torchrun is itself a Python program, and runs scripts with its own interpreter. convene has to
// find that one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace convene::torchrun {

// $PYTHON_EXEC; else the interpreter of the real torchrun, if one is on PATH; else PATH's python3.
std::string find_python();

// What --nproc-per-node makes of a word such as "auto" or "xpu". Only the installed PyTorch knows
// which devices it can use, so it is asked. Nothing if there is no PyTorch; throws if it objects.
std::optional<std::uint32_t> ask_torch_for_rank_count(const std::string& word);

}  // namespace convene::torchrun
