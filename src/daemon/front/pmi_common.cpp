#include "daemon/front/pmi_common.h"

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

void PmiRank::barrier(std::uint32_t purpose) {
  connection.core().fence(proc_, ticket(purpose), {.collect = true});
}

void PmiRank::await_key(std::uint32_t purpose, std::string key) {
  connection.core().get(proc_, ticket(purpose), {.rank = kJobWide, .key = std::move(key)});
}

void PmiRank::abort(std::uint32_t purpose, int code, std::string_view message) {
  connection.core().abort(proc_, ticket(purpose), {code, std::string(message)});
}

void apply_spawn_info(wire::Program& program, std::string_view key, std::string_view value) {
  if (key == "wdir") {
    program.directory = value;
  } else if (key == "path") {
    program.env.push_back("PATH=" + std::string(value) + ":/usr/local/bin:/usr/bin:/bin");
  } else if (key == "host" || key == "hosts") {
    for (const std::string_view host : split(value, ',')) {
      program.hosts.emplace_back(trim(host.substr(0, host.find(':'))));
    }
  }
}

}  // namespace convene::front
