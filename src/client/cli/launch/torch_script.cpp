#include "client/cli/launch/torch_script.h"

#include <algorithm>

namespace convene {
namespace {

// With spaces, quotes and some brackets left out, os.environ["MASTER_PORT"] = ... has MASTER_PORT=.
constexpr std::string_view kSignsOfOwnMeeting[] = {
    "MASTER_PORT=", "MASTER_ADDR=", "MASTER_PORT:",   "$MASTER_PORT",
    "tcp://",       "init_method=", "jax.distributed"};

constexpr std::string_view kSignsOfStore[] = {"init_process_group", "init_device_mesh",
                                              "torch.distributed",  "Accelerator(",
                                              "lightning",          "init_distributed("};

}  // namespace

bool uses_torch_store(const Scripts& scripts) {
  return std::ranges::any_of(kSignsOfStore, [&](auto sign) { return scripts.mention(sign); });
}

bool may_arrange_own_meeting(const Scripts& scripts) {
  // These two start ranks of their own, and give them a port of their own.
  if (!scripts.is_whole || scripts.run("deepspeed") || scripts.run("accelerate")) return true;
  std::string text = scripts.text;
  std::erase_if(text, [](char c) { return std::string_view(" \t\n\"'{]").find(c) != SIZE_MAX; });
  return std::ranges::any_of(kSignsOfOwnMeeting, [&](std::string_view sign) {
    std::size_t at = text.find(sign);
    while (at != SIZE_MAX && std::string_view(text).substr(at).starts_with("init_method=env://")) {
      at = text.find(sign, at + 1);
    }
    return at != SIZE_MAX;
  });
}

}  // namespace convene
