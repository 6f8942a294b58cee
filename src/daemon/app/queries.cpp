#include "daemon/app/queries.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/app/daemon.h"
#include "daemon/exec/binder.h"

namespace convene::app {
namespace {

constexpr std::size_t kMostErrands = 64;

}  // namespace

void Queries::answer(const wire::Query& query) try {
  if (query.topic == "bind") return answer_bind(query);
  fail("this daemon knows no topic '{}'", printable(query.topic));
} catch (const Error& error) {
  reply(query, {}, error.what());
}

void Queries::reply(const wire::Query& query, Bytes body, std::string error) {
  daemon_.core().tell_root(wire::Answer{query.client, query.ticket, daemon_.host().index,
                                        std::move(error), std::move(body)});
}

// A BindRequest in, a BindResult out.
void Queries::answer_bind(const wire::Query& query) {
  if (errands_.size() >= kMostErrands) fail("too many queries are under way");
  const auto errand = errands_.emplace(errands_.end());
  *errand =
      exec::ask_topology(daemon_.loop(), daemon_.children(), std::string(query.argument.view()),
                         [this, query, errand](Bytes result) {
                           reply(query, std::move(result));
                           errands_.erase(errand);
                         });
}

}  // namespace convene::app
