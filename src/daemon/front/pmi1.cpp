// PMI-1: one line of "name=value" words for each request, except for spawn.
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/front/pmi_common.h"

namespace convene::front {
namespace {

// Large, because MPICH cuts its addresses into pieces of this size and fetches each by itself.
constexpr std::size_t kLongestValue = 16384;
constexpr std::size_t kLargestSpawn = 16 * limits::kMiB;

enum Pmi1Purpose : std::uint32_t {
  kPmi1Barrier,
  kPmi1Publish,
  kPmi1Unpublish,
  kPmi1Lookup,
  kPmi1Spawn,
  kPmi1Abort
};
constexpr const char* kReplyNames[] = {"barrier_out", "publish_result", "unpublish_result",
                                       "lookup_result", "spawn_result"};

// No client escapes anything, so a field that may hold spaces runs to the next known one.
std::optional<std::string_view> find_field(std::string_view line, std::string_view marker,
                                           std::string_view until = " ") {
  const std::size_t start = line.find(marker);
  if (start == std::string_view::npos) return std::nullopt;
  line.remove_prefix(start + marker.size());
  return line.substr(0, line.find(until));
}

std::string_view field(std::string_view line, std::string_view marker,
                       std::string_view until = " ") {
  const auto value = find_field(line, marker, until);
  if (!value) fail("the request lacks{}", marker);
  return *value;
}

// One program's lines, from "mcmd=spawn" to "endcmd".
class SpawnBlock {
 public:
  void add(std::string_view line) {
    const std::string_view name = variable_name(line);
    fields_[std::string(name)] = line.substr(std::min(line.size(), name.size() + 1));
  }
  bool is_last() const { return number("spawnssofar") >= number("totspawns"); }

  void add_to(SpawnRequest& request) const {
    wire::Spawn& spawn = request.spawn;
    SpawnRequest::Info& info = request.info.emplace_back();
    wire::Program program{.argv = {text("execname")}, .count = number("nprocs")};
    for (std::uint32_t i = 0, count = number("argcnt"); i < count; ++i) {
      program.argv.push_back(text(fmt::format("arg{}", i + 1)));
    }
    for (std::uint32_t i = 0, count = number("info_num"); i < count; ++i) {
      info.emplace_back(text(fmt::format("info_key_{}", i)), text(fmt::format("info_val_{}", i)));
    }
    for (std::uint32_t i = 0, count = number("preput_num"); i < count; ++i) {
      spawn.preput.push_back({Scope::global, text(fmt::format("preput_key_{}", i)),
                              Bytes(text(fmt::format("preput_val_{}", i)))});
    }
    spawn.programs.push_back(std::move(program));
  }

 private:
  const std::string& text(const std::string& name) const {
    const auto found = fields_.find(name);
    if (found == fields_.end()) fail("the spawn request lacks {}", name);
    return found->second;
  }
  std::uint32_t number(const std::string& name) const {
    if (!fields_.contains(name)) return 0;
    const auto value = parse_number<std::uint32_t>(trim(text(name)));
    if (!value) fail("the spawn request's {} is not a number", name);
    return *value;
  }

  std::map<std::string, std::string> fields_;
};

class Pmi1Session : public Session {
 public:
  Pmi1Session(Connection& connection, Proc proc) : rank_(connection, proc) {}

  void on_bytes(wire::Inbox& inbox) override {
    try {
      while (!pmi2_ && inbox.size() > 0) {
        const Bytes bytes = inbox.bytes();
        const std::size_t end = bytes.view().find('\n');
        if (std::min(end, bytes.size()) > kLongestPmiMessage) {
          fail("a line is past the limit of {} bytes", kLongestPmiMessage);
        }
        if (end == std::string_view::npos) return;
        inbox.consume(end + 1);
        on_line(bytes.view().substr(0, end));
      }
    } catch (const Error& error) {
      reply("error", {Status::protocol, error.what()});
      return rank_.connection.close(error.what());
    }
    if (pmi2_) pmi2_->on_bytes(inbox);
  }

  void on_response(const core::Response& response) override {
    if (pmi2_) return pmi2_->on_response(response);
    const std::uint32_t purpose = response.ticket.request.tag;
    if (purpose == kPmi1Spawn) rank_.explain_failed_spawn(response.reply);
    if (purpose < kPmi1Abort) {
      reply(kReplyNames[purpose], response.reply, purpose == kPmi1Lookup ? " port=" : "");
    }
  }

 private:
  void send(std::string_view line) { rank_.connection.send(line); }

  void reply(std::string_view command, const wire::Reply& result,
             std::string_view value_marker = {}) {
    if (result.value.view().find('\n') != std::string_view::npos) {
      return reply(command, {Status::invalid, "the value holds a newline"});
    }
    if (result.status != Status::ok) {
      std::string why =
          result.message.empty() ? "not found" : printable(result.message.substr(0, 200));
      std::replace_if(
          why.begin(), why.end(), [](char c) { return c == ' ' || c == '='; }, '_');
      return send(fmt::format("cmd={} rc=-1 msg={}\n", command, why));
    }
    // Gets come by the thousand, so this neither formats nor allocates.
    line_.assign("cmd=").append(command).append(" rc=0").append(value_marker);
    if (!value_marker.empty()) line_ += result.value.view();
    send(line_ += '\n');
  }

  void on_line(std::string_view line) {
    if (block_ || line == "mcmd=spawn") return on_spawn_line(line);
    if (!line.starts_with("cmd=")) fail("a request must start with cmd=");
    const std::string_view command = field(line, "cmd=");
    if (command == "get") return on_get(field(line, " key="));
    if (command == "put") {
      return reply("put_result",
                   rank_.put(std::string(field(line, " key=")), field(line, " value=", "\n")));
    }
    if (command == "barrier_in") return rank_.barrier(kPmi1Barrier);
    if (command == "init") return on_init(line);
    if (command == "finalize") {
      rank_.finalize();
      return reply("finalize_ack", {});
    }
    if (command == "abort") {
      const auto code = parse_number<std::int64_t>(find_field(line, " exitcode=").value_or(""));
      return rank_.abort(kPmi1Abort, static_cast<int>(code.value_or(1)),
                         find_field(line, " message=", "\n").value_or(""));
    }
    if (!on_question(command) && !on_name_request(command, line)) {
      reply("error",
            {Status::protocol, fmt::format("there is no command {}", command.substr(0, 64))});
    }
  }

  void on_get(std::string_view key) {
    if (key != "PMI_hwloc_xmlfile") return reply("get_result", rank_.get(key), " value=");
    if (topology_question_) fail("an earlier request has not been answered");
    topology_question_ = std::make_shared<Pmi1Session*>(this);
    rank_.ask_for_topology([asker = std::weak_ptr(topology_question_)](std::string_view path) {
      if (const auto self = asker.lock()) (*self)->on_topology(path);
    });
  }

  // A client cuts a value at its first space.
  void on_topology(std::string_view path) {
    topology_question_.reset();
    const bool is_usable = !path.empty() && path.find(' ') == std::string_view::npos;
    if (!is_usable) return reply("get_result", {Status::not_found});
    reply("get_result", {.value = Bytes::borrow(path)}, " value=");
  }

  void on_init(std::string_view line) {
    if (find_field(line, " pmi_version=") == "2") {
      send("cmd=response_to_init pmi_version=2 pmi_subversion=0 rc=0\n");
      pmi2_ = make_pmi2_session(rank_);
    } else {
      rank_.join(PeerState::pmi1, core::Front::pmi1);
      send("cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n");
    }
  }

  bool on_question(std::string_view command) {
    if (command == "get_maxes") {
      send(fmt::format("cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max={}\n",
                       kLongestValue));
    } else if (command == "get_appnum") {
      send(fmt::format("cmd=appnum rc=0 appnum={}\n", rank_.attribute("appnum")));
    } else if (command == "get_my_kvsname") {
      send(fmt::format("cmd=my_kvsname rc=0 kvsname={}\n", rank_.job_name()));
    } else if (command == "get_universe_size") {
      send(fmt::format("cmd=universe_size rc=0 size={}\n", rank_.attribute("universe_size")));
    } else {
      return false;
    }
    return true;
  }

  bool on_name_request(std::string_view command, std::string_view line) {
    const auto service = [&] { return std::string(field(line, " service=", " port=")); };
    if (command == "publish_name") {
      rank_.ask_root(kPmi1Publish,
                     wire::Publish{service(), Bytes::borrow(field(line, " port=", "\n"))});
    } else if (command == "unpublish_name") {
      rank_.ask_root(kPmi1Unpublish, wire::Unpublish{service()});
    } else if (command == "lookup_name") {
      rank_.ask_root(kPmi1Lookup, wire::Lookup{service()});
    } else {
      return false;
    }
    return true;
  }

  void on_spawn_line(std::string_view line) {
    constexpr std::size_t kCostOfLine = 128;
    if ((spawn_size_ += line.size() + kCostOfLine) > kLargestSpawn) {
      fail("a spawn request is past the limit of {} bytes", kLargestSpawn);
    }
    if (!block_) block_.emplace();
    if (trim(line) != "endcmd") return block_->add(line);
    const SpawnBlock block = *std::exchange(block_, std::nullopt);
    block.add_to(spawn_);
    if (!block.is_last()) return;
    spawn_size_ = 0;
    rank_.spawn(kPmi1Spawn, std::exchange(spawn_, {}), *this);
  }

  PmiRank rank_;
  std::string line_;
  std::shared_ptr<Pmi1Session*> topology_question_;  // the answer may outlast the connection
  std::optional<SpawnBlock> block_;
  SpawnRequest spawn_;
  std::size_t spawn_size_ = 0;
  std::unique_ptr<Session> pmi2_;
};

}  // namespace

std::unique_ptr<Session> make_pmi_session(Connection& connection, Proc rank) {
  return std::make_unique<Pmi1Session>(connection, rank);
}

}  // namespace convene::front
