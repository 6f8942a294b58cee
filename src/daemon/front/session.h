// A front end turns one wire protocol into the core's requests, and nothing more. It owns no
// socket.
#pragma once

#include "common/os/fd.h"
#include "common/wire/inbox.h"
#include "daemon/core/access.h"

namespace convene::front {

enum class PeerState : std::uint8_t {
  awaiting_ident,
  rank,
  proxy,
  control,
  pmi_unused,  // a rank's PMI_FD, on which nothing has come yet
  pmi1,
  pmi2,
  closed,
};
const char* name_of(PeerState state);

// A session's view of its connection.
class Connection {
 public:
  virtual ~Connection() = default;

  virtual core::Node& core() = 0;
  // For looking only, which is cheaper: there is no time to set, and no effect to see to.
  virtual const core::Node& view() { return core(); }
  virtual bool pass_on(const core::FrontEvent& event) = 0;
  // For tickets. The lower half is unique among this daemon's connections.
  virtual std::uint64_t id() const = 0;
  // `proc.job` is 0 for a control connection.
  virtual void identify(PeerState state, Proc proc) = 0;

  virtual void send(Bytes bytes) = 0;
  virtual void send(std::string_view bytes) = 0;
  // The segment as a sealed file, or null if this connection has had it or there is none.
  virtual std::shared_ptr<const Fd> file_for(const Bytes& segment) = 0;
  virtual void send(std::string_view bytes, std::shared_ptr<const Fd> file) = 0;
  // Runs `work`, which may block, off the loop; and afterwards `then`, if the connection is still
  // open. Throws Error while earlier work is unfinished. Where there is no loop, it does both now.
  virtual void in_background(std::function<void()> work, std::function<void()> then) {
    work();
    then();
  }
  // Gives nothing if the session will get a response later, when `at_least` ranks have died.
  virtual std::optional<wire::Reply> dead_ranks(Proc caller, const core::Ticket&,
                                                std::uint32_t /*at_least*/) {
    return view().dead_ranks(caller);
  }
  virtual void close(std::string_view why) = 0;
};

class Session {
 public:
  virtual ~Session() = default;
  // Consumes every whole request. Bad input gets an error on the wire; nothing is thrown for it.
  virtual void on_bytes(wire::Inbox& inbox) = 0;
  virtual void on_response(const core::Response& response) = 0;
};

// The launcher that has started the root may be of any version.
std::unique_ptr<Session> make_native_session(Connection& connection, bool is_launcher = false);
// Speaks PMI-1, or PMI-2 if the rank asks for that.
std::unique_ptr<Session> make_pmi_session(Connection& connection, Proc rank);

}  // namespace convene::front
