// convene's own protocol, for ranks, proxies and control clients. See docs/internals/wire.md.
#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/front/session.h"

namespace convene::front {
namespace {

class NativeSession : public Session {
 public:
  NativeSession(Connection& connection, bool is_launcher)
      : connection_(connection), is_launcher_(is_launcher) {}

  void on_bytes(wire::Inbox& inbox) override {
    wire::Header header;
    try {
      while (!closed_) {
        header = {};
        const auto frame = wire::parse_frame(inbox.bytes(), frame_limit());
        if (!frame) return;
        inbox.consume(frame->size());
        header = frame->header;
        on_frame(*frame);
      }
    } catch (const Error& error) {
      close_with(wire::refusal_frame(Status::protocol, error.what(), header), error.what());
    }
  }

  void on_response(const core::Response& response) override {
    auto file = connection_.file_for(response.segment);
    if (!file) return reply(response.ticket.request, response.reply);
    const wire::Reply notice{.segment_size = response.segment.size()};
    connection_.send(wire::reply_frame(response.ticket.request, notice), std::move(file));
  }

 private:
  std::size_t frame_limit() const {
    if (!role_) return limits::kIdentFrame;
    return role_ == wire::Role::control ? limits::kControlFrame : limits::kRankFrame;
  }

  template <class Message>
  void reply(const wire::Header& request, const Message& message) {
    connection_.send(Bytes(wire::reply_frame(request, message)));
  }

  void close_with(std::string last_frame, std::string_view why) {
    closed_ = true;
    connection_.send(Bytes(std::move(last_frame)));
    connection_.close(why);
  }

  void refuse(const wire::Header& ident, Status status, const std::string& why) {
    close_with(wire::reply_frame(ident, wire::Reply{status, why}), why);
  }

  void on_frame(const wire::Frame& frame) {
    if (frame.is<wire::Ident>() == role_.has_value()) {
      fail("the first frame, and no other, must be an ident");
    }
    if (!role_) return on_ident(frame.header, frame.as<wire::Ident>());
    core::Node& node = connection_.core();
    if (role_ == wire::Role::control) {
      if (frame.header.kind == wire::kRefusalKind) fail("there is no request of kind 0");
      const wire::ClientId client = wire::client_id(node.context().shape.self(),
                                                    static_cast<std::uint32_t>(connection_.id()));
      return node.on_client_frame({client, frame.header.kind, frame.header.tag, frame.payload});
    }
    Proc caller = proc_;
    if (role_ == wire::Role::proxy) caller.rank = frame.header.sender;
    if (!node.find_job(caller.job)->local.contains(caller.rank)) {
      return reply(frame.header, wire::Reply{Status::invalid, "the sender is not on this host"});
    }
    const auto answer = role_ == wire::Role::proxy ? on_proxy_request(node, caller, frame)
                                                   : on_request(node, caller, frame);
    if (answer) reply(frame.header, *answer);
  }

  void on_ident(const wire::Header& header, const wire::Ident& ident) {
    if (ident.version < 1) return refuse(header, Status::protocol, "the oldest version is 1");
    if (ident.role > wire::Role::proxy) {
      return refuse(header, Status::protocol, "the role is unknown");
    }
    core::Node& node = connection_.core();
    wire::IdentReply welcome{.version = std::min<std::uint32_t>(ident.version, wire::kVersion),
                             .tree = node.context().tree_id,
                             .host = node.context().shape.self()};
    if (ident.role == wire::Role::control) {
      welcome.version = std::min(ident.version, wire::kControlVersion);
      if (ident.version != wire::kControlVersion && !is_launcher_) {
        return refuse(header, Status::protocol,
                      fmt::format("it is of another version of convene: it speaks version {} of "
                                  "the control protocol, not {}",
                                  wire::kControlVersion, ident.version));
      }
      connection_.identify(PeerState::control, {});
    } else {
      const bool is_rank = ident.role == wire::Role::rank;
      const core::Job* job = node.find_job(wire::job_number(welcome.tree, ident.job));
      if (job == nullptr || job->local.empty() || (is_rank && !job->local.contains(ident.rank))) {
        return refuse(header, Status::denied,
                      fmt::format("this host runs no rank {} of a job '{}'", ident.rank,
                                  printable(ident.job)));
      }
      proc_ = {job->number(), is_rank ? ident.rank : kNoRank};
      welcome.job = job->number();
      welcome.size = job->spec.size();
      welcome.local_ranks = job->local;
      welcome.quota = job->quota();
      welcome.ulfm = job->spec.ulfm;
      connection_.identify(is_rank ? PeerState::rank : PeerState::proxy, proc_);
      if (is_rank) node.join(proc_, core::Front::native);
    }
    role_ = ident.role;
    reply(header, welcome);
  }

  // Even a request without fields is decoded, so that a malformed one is refused.
  template <class Request>
  static Request decode(const wire::Frame& frame) {
    return wire::decode<Request>(frame.payload, limits::kRankItems);
  }

  wire::Reply pass_on(const core::FrontEvent& event) {
    if (connection_.pass_on(event)) return {};
    return {Status::limit, "too much output is on its way"};
  }

  std::optional<wire::Reply> on_proxy_request(core::Node& node, Proc caller,
                                              const wire::Frame& frame) {
    switch (frame.header.kind) {
      case wire::Log::kKind:
        return pass_on({core::FrontEvent::Kind::message, caller, decode<wire::Log>(frame).text});
      case wire::Ready::kKind:
        return pass_on(
            {core::FrontEvent::Kind::pmix_ready, caller, decode<wire::Ready>(frame).store});
      case wire::GiveUp::kKind:
        node.give_up(caller, decode<wire::GiveUp>(frame));
        return wire::Reply{};
      default:
        return on_request(node, caller, frame);
    }
  }

  // Gives nothing if the core will respond later.
  std::optional<wire::Reply> on_request(core::Node& node, Proc caller, const wire::Frame& frame) {
    const core::Ticket ticket{connection_.id(), frame.header};
    const core::Front front = role_ == wire::Role::proxy ? core::Front::pmix : core::Front::native;
    switch (frame.header.kind) {
      case wire::Put::kKind:
        return node.put(caller, decode<wire::Put>(frame).entries);
      case wire::Attribute::kKind:
        return node.attribute(caller, decode<wire::Attribute>(frame));
      case wire::DeadRanks::kKind:
        return connection_.dead_ranks(caller, ticket, decode<wire::DeadRanks>(frame).at_least);
      case wire::Join::kKind:
        decode<wire::Join>(frame);
        node.join(caller, front);
        return wire::Reply{};
      case wire::Finalize::kKind:
        decode<wire::Finalize>(frame);
        node.finalize(caller, front);
        return wire::Reply{};
      case wire::Fence::kKind:
        node.fence(caller, ticket, decode<wire::Fence>(frame));
        break;
      case wire::Get::kKind:
        node.get(caller, ticket, decode<wire::Get>(frame));
        break;
      case wire::Abort::kKind:
        node.abort(caller, ticket, decode<wire::Abort>(frame));
        break;
      case wire::Publish::kKind:
        node.ask_root(caller, ticket, decode<wire::Publish>(frame));
        break;
      case wire::Unpublish::kKind:
        node.ask_root(caller, ticket, decode<wire::Unpublish>(frame));
        break;
      case wire::Lookup::kKind:
        node.ask_root(caller, ticket, decode<wire::Lookup>(frame));
        break;
      case wire::Spawn::kKind:
        node.ask_root(caller, ticket, decode<wire::Spawn>(frame));
        break;
      case wire::DescribeJob::kKind:
        node.describe_job(caller, ticket, decode<wire::DescribeJob>(frame));
        break;
      default:  // perhaps from a newer client, which can do without
        return wire::Reply{Status::protocol,
                           fmt::format("there is no request of kind {}", frame.header.kind)};
    }
    return std::nullopt;
  }

  Connection& connection_;
  const bool is_launcher_;
  std::optional<wire::Role> role_;
  Proc proc_;
  bool closed_ = false;
};

}  // namespace

std::unique_ptr<Session> make_native_session(Connection& connection, bool is_launcher) {
  return std::make_unique<NativeSession>(connection, is_launcher);
}

}  // namespace convene::front
