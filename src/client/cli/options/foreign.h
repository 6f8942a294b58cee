// People who come from torchrun or srun type their options. The answer says what works here.
#pragma once

#include <span>
#include <string>

namespace convene {

// Throws if `words[at]` is one of their options that `convene run` lacks.
void refuse_foreign_option(std::span<const std::string> words, std::size_t at);

}  // namespace convene
