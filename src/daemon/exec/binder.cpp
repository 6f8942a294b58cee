#include "daemon/exec/binder.h"

#include "common/os/system.h"

namespace convene::exec {

std::unique_ptr<Errand> ask_topology(io::Loop& loop, Children& children,
                                     std::string encoded_request,
                                     std::function<void(Bytes)> on_done) {
  constexpr Millis kTimeout = 60000;
  Errand::Request request{.argv = {path_of_program("convene-topo")},
                          .input = std::move(encoded_request),
                          .timeout = kTimeout};
  return std::make_unique<Errand>(loop, children, std::move(request),
                                  [on_done = std::move(on_done)](Errand::Outcome outcome) {
                                    if (outcome.succeeded())
                                      return on_done(Bytes(std::move(outcome.output)));
                                    wire::BindResult failure;
                                    failure.error = "convene-topo failed: " + outcome.describe();
                                    on_done(Bytes(wire::encode(failure)));
                                  });
}

}  // namespace convene::exec
