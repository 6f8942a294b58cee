#include "client/cli/torchrun/meeting.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "client/cli/torchrun/words.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/this_process.h"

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
  if (!port || !can_meet_at(without_brackets(text.substr(0, colon))))
    fail("--rdzv-endpoint needs HOST or HOST:PORT, not '{}'", excerpt(text));
  return {without_brackets(text.substr(0, colon)), *port};
}

// The KEY=VALUE pairs of --rdzv-conf. torchrun ignores the keys that it does not know.
class Settings {
 public:
  explicit Settings(const Arguments& line) {
    const std::string list = value_of(line, "--rdzv-conf");
    for (const std::string_view entry : split(list, ',')) {
      if (trim(entry).empty()) continue;
      const std::string_view key = variable_name(entry);
      if (key == entry) fail("--rdzv-conf needs KEY=VALUE, not '{}'", excerpt(entry));
      values_[std::string(trim(key))] = lower_case(trim(entry.substr(key.size() + 1)));
    }
    if (has("store_type") && values_.at("store_type") != "tcp") {
      fail("cannot honour torchrun's store_type={}\ngive one of the hosts as --rdzv-endpoint",
           excerpt(values_.at("store_type")));
    }
  }

  bool has(const std::string& key) const { return values_.contains(key); }
  bool is_true(const std::string& key) const {
    constexpr std::string_view kTrueWords[] = {"1", "true", "t", "yes", "y"};
    return has(key) && std::ranges::count(kTrueWords, values_.at(key)) > 0;
  }
  std::int64_t number(const std::string& key, std::int64_t otherwise) const {
    constexpr std::int64_t kMost = 10000000;
    if (!has(key)) return otherwise;
    const std::int64_t value = parse_number<std::int64_t>(values_.at(key)).value_or(0);
    if (value > 0) return std::min(value, kMost);
    fail("{} in --rdzv-conf needs a whole number above 0, not '{}'", key, excerpt(values_.at(key)));
  }

 private:
  std::map<std::string, std::string> values_;
};

std::string find_secret_file() {
  if (std::string named = variable_or("CONVENE_SECRET_FILE"); !named.empty()) return named;
  const std::string xdg = variable_or("XDG_CONFIG_HOME");
  const std::string folder =
      (xdg.starts_with('/') ? xdg : variable_or("HOME") + "/.config") + "/convene";
  std::string path = folder + "/secret";
  if (access(path.c_str(), F_OK) == 0) return path;
  fail(
      "copies on several hosts need a secret in common, and there is none; make one with\n"
      "mkdir -p {} && (umask 077; head -c 32 /dev/urandom | base64 >{})\n"
      "and copy it to each host that does not share that folder; CONVENE_SECRET_FILE names another",
      printable(shell_quote(folder)), printable(shell_quote(path)));
}

}  // namespace

bool says_where_to_meet(const Arguments& line) {
  for (const char* flag : {"--rdzv-endpoint", "--master-addr", "--master-port", "--node-rank"}) {
    if (!value_of(line, flag).empty()) return true;
  }
  return false;
}

void read_meeting(const Arguments& line, RunOptions& options) {
  const Endpoint endpoint = read_endpoint(line);
  if (endpoint.port == 0) fail("hosts cannot meet at port 0; give them all the same free port");
  if (!can_meet_at(endpoint.host))
    fail("hosts cannot meet at '{}', which is no name or address", excerpt(endpoint.host));
  const Settings settings(line);
  RendezvousOptions& meeting = options.rendezvous.emplace();
  meeting.host = endpoint.host;
  meeting.port = endpoint.port;
  if (is_static(line)) {
    meeting.index = line.number("--node-rank", 0, 0, options.hosts.host_count - 1);
    meeting.wait = 1000 * settings.number("timeout", 900);
    meeting.wait_option = "--rdzv-conf timeout=S";
  } else {
    if (settings.is_true("is_host")) meeting.index = 0;
    meeting.may_lead = !settings.has("is_host");
    meeting.wait = 1000 * settings.number("join_timeout", 600);
    meeting.wait_option = "--rdzv-conf join_timeout=S";
  }
  meeting.last_call = 1000 * settings.number("last_call_timeout", 30);
  if (settings.has("keep_alive_interval") || settings.has("keep_alive_max_attempt")) {
    options.hosts.dead_after = 1000 * settings.number("keep_alive_interval", 5) *
                               settings.number("keep_alive_max_attempt", 3);
    options.hosts.patience = 0;
  }
  meeting.run_id = value_of(line, "--rdzv-id", "none");
  meeting.secret_file = find_secret_file();
}

std::optional<Endpoint> fixed_master_address(const Arguments& line) {
  if (line.has("--standalone") || !is_static(line)) return std::nullopt;
  if (!line.has("--master-port") && value_of(line, "--rdzv-endpoint").empty()) return std::nullopt;
  Endpoint endpoint = read_endpoint(line);
  return endpoint.port != 0 ? std::optional(std::move(endpoint)) : std::nullopt;
}

}  // namespace convene::torchrun
