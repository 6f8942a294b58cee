#include "daemon/front/pmi_common.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::front {

void PmiRank::join(PeerState state, core::Front front) {
  front_ = front;
  connection.identify(state, proc_);
  connection.core().join(proc_, front);
}

std::string PmiRank::job_name() {
  std::string name = wire::job_name(attribute("job"));
  connection.pass_on({core::FrontEvent::Kind::pmi_job_name, proc_, name});
  return name;
}

std::string PmiRank::attribute(const char* name) {
  return std::string(connection.view().attribute(proc_, {proc_.rank, name}).value.view());
}

wire::Reply PmiRank::put(std::string key, std::string_view value, Scope scope) {
  connection.pass_on({core::FrontEvent::Kind::pmi_value, proc_, value});
  return connection.core().put(proc_, {{scope, std::move(key), Bytes::borrow(value)}}, true);
}

wire::Reply PmiRank::get(std::string_view key) {
  // A longer value overflows a buffer in MPICH 4. Without one, MPICH works the layout out itself.
  constexpr std::size_t kLongestMapping = 673;
  if (!key.starts_with("PMI_")) return connection.view().get_job_wide(proc_, key);
  std::string value;
  if (key == "PMI_process_mapping") value = attribute("process_map");
  if (key == "PMI_dead_processes") value = connection.core().find_job(proc_.job)->dead.to_string();
  if (value.empty() || value.size() > kLongestMapping) {
    return connection.view().get_job_wide(proc_, key);
  }
  return {.value = Bytes(std::move(value))};
}

void PmiRank::ask_for_topology(const std::function<void(std::string_view)>& answer) {
  if (!connection.pass_on({core::FrontEvent::Kind::wants_topology, proc_, {}, answer})) answer("");
}

void PmiRank::barrier(std::uint32_t purpose) {
  connection.core().fence(proc_, ticket(purpose), {.collect = true});
}

void PmiRank::await_key(std::uint32_t purpose, std::string key) {
  connection.core().get(proc_, ticket(purpose), {.rank = kJobWide, .key = std::move(key)});
}

void PmiRank::abort(std::uint32_t purpose, int code, std::string_view message) {
  connection.core().abort(proc_, ticket(purpose), {code, std::string(message)});
}

void PmiRank::tell_user(std::string_view text) {
  connection.pass_on({core::FrontEvent::Kind::message, proc_, text});
}

// Hydra knows these five, and the MPI standard has it ignore the rest. So a portable program may
// well pass Open MPI's keys too, and must not fail for it.
void PmiRank::drop_unknown_keys(SpawnRequest& request) {
  for (SpawnRequest::Info& keys : request.info) {
    std::erase_if(keys, [this](const auto& pair) {
      for (const char* known : {"wdir", "path", "host", "hosts", "hostfile"}) {
        if (pair.first == known) return false;
      }
      tell_user(ignored_key_text(pair.first));
      return true;
    });
  }
}

void PmiRank::spawn(std::uint32_t purpose, SpawnRequest request, Session& session) {
  drop_unknown_keys(request);
  const wire::JobSpec& spec = connection.view().context().jobs.at(proc_.job).spec;
  request.directory = spec.directory;
  request.path = find_variable(spec.programs[spec.program_of(proc_.rank)].env, "PATH")
                     .value_or(find_variable(spec.env, "PATH").value_or(""));
  const auto shared = std::make_shared<SpawnRequest>(std::move(request));
  const auto problem = std::make_shared<std::string>();
  const auto prepare = [shared, problem] {
    try {
      shared->apply_info();
    } catch (const std::exception& error) {
      *problem = error.what();
    }
  };
  const auto submit = [=, this, &session] {
    if (problem->empty()) return ask_root(purpose, shared->spawn);
    session.on_response({ticket(purpose), {Status::spawn_failed, *problem}});
  };
  if (shared->names_a_file()) return connection.in_background(prepare, submit);
  prepare();
  submit();
}

void PmiRank::explain_failed_spawn(const wire::Reply& reply) {
  if (reply.failed()) tell_user(spawn_failure_text(reply.message));
}

}  // namespace convene::front
