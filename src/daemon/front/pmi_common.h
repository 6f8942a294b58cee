// What PMI-1 and PMI-2 have in common.
#pragma once

#include "common/hosts/spawn_info.h"
#include "daemon/front/session.h"

namespace convene::front {

inline constexpr std::size_t kLongestPmiMessage = 256 * limits::kKiB;

// One rank's requests, in PMI's terms.
class PmiRank {
 public:
  PmiRank(Connection& to, Proc proc) : connection(to), proc_(proc) {}

  Rank rank() const { return proc_.rank; }
  void join(PeerState state, core::Front front);
  void finalize() { connection.core().finalize(proc_, front_); }
  std::string job_name();
  std::string attribute(const char* name);
  wire::Reply put(std::string key, std::string_view value, Scope scope = Scope::global);
  // Also answers the keys that PMI gives a meaning.
  wire::Reply get(std::string_view key);
  // Calls back, now or later, with the path of a file for hwloc, or with nothing.
  void ask_for_topology(const std::function<void(std::string_view)>& answer);

  // These are answered later, with `purpose` as the tag of the response's ticket.
  void barrier(std::uint32_t purpose);
  void await_key(std::uint32_t purpose, std::string key);
  void abort(std::uint32_t purpose, int code, std::string_view message);
  template <class Request>
  void ask_root(std::uint32_t purpose, const Request& request) {
    connection.core().ask_root(proc_, ticket(purpose), request);
  }
  // `session` gets the response even if the request fails before it reaches the core.
  void spawn(std::uint32_t purpose, SpawnRequest request, Session& session);
  void explain_failed_spawn(const wire::Reply& reply);

  Connection& connection;

 private:
  void tell_user(std::string_view text);
  void drop_unknown_keys(SpawnRequest& request);
  core::Ticket ticket(std::uint32_t purpose) const { return {connection.id(), {.tag = purpose}}; }

  Proc proc_;
  core::Front front_ = core::Front::pmi1;
};

std::unique_ptr<Session> make_pmi2_session(const PmiRank& rank);

}  // namespace convene::front
