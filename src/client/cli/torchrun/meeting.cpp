#include "client/cli/torchrun/meeting.h"

#include <unistd.h>

#include <map>

#include "client/cli/torchrun/words.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::torchrun {
namespace {

constexpr std::uint16_t kStaticPort = 29500;
constexpr std::uint16_t kC10dPort = 29400;

bool is_static(const Arguments& line) {
  const std::string backend = value_of(line, "--rdzv-backend", "static");
  if (backend == "static" || backend == "c10d") return backend == "static";
  fail(
      "cannot honour torchrun's --rdzv-backend {}\n"
      "the hosts need no server to meet: give --rdzv-backend c10d --rdzv-endpoint ONE-OF-THEM",
      excerpt(backend));
}

std::string without_brackets(std::string_view host) {
  const bool has_them = host.starts_with('[') && host.ends_with(']');
  return std::string(has_them ? host.substr(1, host.size() - 2) : host);
}

Endpoint read_endpoint(const Arguments& line) {
  const std::string text(trim(value_of(line, "--rdzv-endpoint")));
  const std::uint16_t usual_port = is_static(line) ? kStaticPort : kC10dPort;
  if (text.empty()) {
    const std::string host = value_of(line, "--master-addr", "127.0.0.1");
    return {without_brackets(host),
            static_cast<std::uint16_t>(line.number("--master-port", usual_port, 0, UINT16_MAX))};
  }
  const std::size_t colon = text.ends_with(']') ? SIZE_MAX : text.rfind(':');
  if (colon == SIZE_MAX) return {without_brackets(text), usual_port};
  const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
  if (!port || colon == 0) fail("--rdzv-endpoint needs HOST or HOST:PORT, not '{}'", excerpt(text));
  return {without_brackets(text.substr(0, colon)), *port};
}

}  // namespace

bool says_where_to_meet(const Arguments& line) {
  for (const char* flag : {"--rdzv-endpoint", "--master-addr", "--master-port", "--node-rank"}) {
    if (!value_of(line, flag).empty()) return true;
  }
  return false;
}

void read_meeting(const Arguments&, RunOptions&) {
  fail("copies on several hosts cannot meet; use `convene run -H HOST,HOST python SCRIPT`");
}

std::optional<Endpoint> fixed_master_address(const Arguments& line) {
  if (line.has("--standalone") || !is_static(line)) return std::nullopt;
  if (!line.has("--master-port") && value_of(line, "--rdzv-endpoint").empty()) return std::nullopt;
  Endpoint endpoint = read_endpoint(line);
  return endpoint.port != 0 ? std::optional(std::move(endpoint)) : std::nullopt;
}

}  // namespace convene::torchrun
