#include "client/cli/launch/rendezvous_options.h"

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/hosts/host_names.h"

namespace convene {
namespace {

std::optional<std::uint32_t> read_host_index(const Arguments& arguments) {
  const char* of_pod = getenv("JOB_COMPLETION_INDEX");
  const bool is_given = arguments.has("--host-index");
  if (!is_given && of_pod == nullptr) {
    fail(
        "--rendezvous needs --host-index, since JOB_COMPLETION_INDEX is not set\n"
        "number the copies from 0, or give each `--host-index auto`");
  }
  const std::string text = is_given ? arguments.text("--host-index") : of_pod;
  if (is_given && text == "auto") return std::nullopt;
  if (const auto index = parse_number<std::uint32_t>(text)) return index;
  if (is_given) fail("--host-index takes a number from 0, or auto, not '{}'", excerpt(text));
  fail("JOB_COMPLETION_INDEX is '{}', which is no index; give --host-index", excerpt(text));
}

// "HOST:PORT" or "[IPV6]:PORT".
void read_meeting_place(std::string_view text, RendezvousOptions& options) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  options.host = host;
  options.port = parse_number<std::uint16_t>(text.substr(colon + 1)).value_or(0);
  if (colon == text.npos || !can_meet_at(host) || is_bracketed != is_ipv6_address(host) ||
      options.port == 0)
    fail("'{}' is not a HOST:PORT, such as node0:29400 or [fd00::1]:29400", excerpt(text));
}

}  // namespace

bool can_meet_at(std::string_view host) {
  return is_ipv6_address(host) || (!host.empty() && host.find_first_of(":[]/, ") == host.npos);
}

std::optional<RendezvousOptions> read_rendezvous_options(const Arguments& arguments) {
  if (!arguments.has("--rendezvous")) {
    for (const Option& option : kRendezvousOptions) {
      if (arguments.has(option.name())) fail("{} goes with --rendezvous", option.name());
    }
    return std::nullopt;
  }
  RendezvousOptions options;
  read_meeting_place(arguments.text("--rendezvous"), options);
  options.index = read_host_index(arguments);
  options.secret_file = arguments.text("--secret-file");
  options.wait = arguments.duration("--rendezvous-wait", options.wait);
  if (options.wait == 0) fail("--rendezvous-wait must be more than 0");
  options.last_call = arguments.duration("--last-call", options.last_call);
  return options;
}

}  // namespace convene
