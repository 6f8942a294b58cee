#include "daemon/exec/binder.h"

#include "common/base/error.h"
#include "common/os/system.h"

namespace convene::exec {
namespace {

constexpr Millis kTimeout = 60000;

wire::BindResult result_of(Subprocess::Outcome outcome) try {
  if (!outcome.succeeded()) fail("{}", outcome.describe());
  return wire::decode<wire::BindResult>(Bytes(std::move(outcome.output)));
} catch (const Error& error) {
  wire::BindResult failure;
  failure.error = fmt::format("convene-topo failed: {}", error.what());
  return failure;
}

}  // namespace

std::unique_ptr<Subprocess> ask_topology(io::Loop& loop, Children& children,
                                         const wire::BindRequest& request,
                                         std::function<void(wire::BindResult)> on_done) {
  Subprocess::Request subprocess{.argv = {path_of_program("convene-topo")},
                                 .input = wire::encode(request),
                                 .timeout = kTimeout};
  return std::make_unique<Subprocess>(loop, children, std::move(subprocess),
                                      [on_done = std::move(on_done)](Subprocess::Outcome outcome) {
                                        on_done(result_of(std::move(outcome)));
                                      });
}

}  // namespace convene::exec
