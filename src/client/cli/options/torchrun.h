// People who come from torchrun type its options. `convene run` answers with the line that works.
#pragma once

#include <span>
#include <string>

namespace convene {

// Throws if `words[at]` is one of torchrun's options that `convene run` lacks.
void refuse_torchrun_option(std::span<const std::string> words, std::size_t at);

}  // namespace convene
