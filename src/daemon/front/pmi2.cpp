// PMI-2: six characters of length, then "name=value;" pairs in which a literal ';' is doubled.
#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/front/pmi_common.h"

namespace convene::front {
namespace {

constexpr std::size_t kLengthWidth = 6;
constexpr std::size_t kLongestBody = 999999;  // what that width can say
// Clients read into buffers of a fixed size, so what they never look at closely is kept short.
constexpr std::size_t kLongestCommand = 64;
constexpr std::size_t kLongestError = 200;
constexpr std::size_t kMostSpawnCodes = 500;

// The requests that the core answers later. An abort gets no reply.
enum Purpose : std::uint32_t {
  kFence,
  kRing,
  kNodeAttribute,
  kPublish,
  kUnpublish,
  kLookup,
  kSpawn,
  kAbort
};
constexpr const char* kCommands[] = {"kvs-fence",    "ring",           "info-getnodeattr",
                                     "name-publish", "name-unpublish", "name-lookup",
                                     "spawn"};

using Pairs = std::vector<std::pair<std::string, std::string>>;

Pairs parse_pairs(std::string_view body) {
  Pairs pairs;
  std::string text;
  for (std::size_t i = 0; i < body.size(); ++i) {
    const bool is_doubled = body.substr(i).starts_with(";;");
    if (is_doubled) ++i;
    if (is_doubled || body[i] != ';') {
      text += body[i];
      continue;
    }
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) fail("a field lacks '='");
    pairs.emplace_back(text.substr(0, equals), text.substr(equals + 1));
    text.clear();
  }
  if (!text.empty()) fail("the last field lacks ';'");
  return pairs;
}

const std::string* find_field(const Pairs& pairs, std::string_view name) {
  const auto found = std::find_if(pairs.begin(), pairs.end(),
                                  [&](const auto& pair) { return pair.first == name; });
  return found != pairs.end() ? &found->second : nullptr;
}

const std::string& field(const Pairs& pairs, std::string_view name) {
  const std::string* value = find_field(pairs, name);
  if (value == nullptr) fail("the request lacks {}", name);
  return *value;
}

// Its fields repeat for each program, so their order is what groups them.
SpawnRequest parse_spawn(const Pairs& pairs) {
  SpawnRequest request;
  wire::Spawn& spawn = request.spawn;
  std::string key;
  for (const auto& [name, value] : pairs) {
    if (name.starts_with("ppkey") || (name.starts_with("infokey") && name != "infokeycount")) {
      key = value;
    }
    if (name.starts_with("ppval")) spawn.preput.push_back({Scope::global, key, Bytes(value)});
    if (name == "subcmd") spawn.programs.push_back({.argv = {value}});
    if (spawn.programs.empty()) continue;
    request.info.resize(spawn.programs.size());
    wire::Program& program = spawn.programs.back();
    if (name == "maxprocs") program.count = parse_number<std::uint32_t>(value).value_or(0);
    if (name.starts_with("argv")) program.argv.push_back(value);
    if (name.starts_with("infoval")) request.info.back().emplace_back(key, value);
  }
  return request;
}

// Job-wide keys that no kvs-put can name, since a PMI-2 key holds no NUL.
std::string private_key(std::string_view kind, std::string_view name) {
  return fmt::format("{}{}{}", kind, '\0', name);
}

class Pmi2Session : public Session {
 public:
  explicit Pmi2Session(const PmiRank& rank) : rank_(rank) {}

  void on_bytes(wire::Inbox& inbox) override try {
    while (inbox.size() >= kLengthWidth) {
      const Bytes bytes = inbox.bytes();
      const auto length = parse_number<std::size_t>(trim(bytes.view().substr(0, kLengthWidth)));
      if (!length) fail("a message must start with its length");
      if (*length > kLongestPmiMessage) {
        fail("a message is past the limit of {} bytes", kLongestPmiMessage);
      }
      if (bytes.size() < kLengthWidth + *length) return;
      inbox.consume(kLengthWidth + *length);
      on_request(parse_pairs(bytes.view().substr(kLengthWidth, *length)));
    }
  } catch (const Error& error) {
    reply("error", {Status::protocol, error.what()});
    rank_.connection.close(error.what());
  }

  void on_response(const core::Response& response) override {
    const std::uint32_t purpose = response.ticket.request.tag;
    if (purpose >= kAbort) return;
    const wire::Reply& result = response.reply;
    const std::string value(result.value.view());
    if (purpose == kNodeAttribute) return reply_found(kCommands[purpose], result);
    if (purpose == kSpawn) rank_.explain_failed_spawn(result);
    if (result.failed()) return reply(kCommands[purpose], result);
    if (purpose == kRing) return finish_ring();
    if (purpose == kLookup) {
      return reply(kCommands[purpose], result, {{"value", value}, {"port", value}});
    }
    if (purpose == kSpawn) {
      return reply(kCommands[purpose], result,
                   {{"jobid", wire::job_name(value)}, {"errcodes", spawn_codes_}});
    }
    reply(kCommands[purpose], result);
  }

 private:
  void reply(std::string_view command, const wire::Reply& result, Pairs pairs = {}) {
    pairs.insert(pairs.begin(),
                 {"cmd", fmt::format("{}-response", command.substr(0, kLongestCommand))});
    pairs.emplace_back("rc", result.failed() ? "-1" : "0");
    if (result.failed()) pairs.emplace_back("errmsg", result.message.substr(0, kLongestError));
    std::string body;
    for (const auto& [name, value] : pairs) {
      body += name + '=';
      for (const char letter : value) body.append(letter == ';' ? 2 : 1, letter);
      body += ';';
    }
    if (body.size() > kLongestBody) {
      return reply(command, {Status::limit, "the value is too long for PMI-2"});
    }
    rank_.connection.send(std::string_view(fmt::format("{:<6}{}", body.size(), body)));
  }

  void reply_found(std::string_view command, const wire::Reply& result) {
    if (result.status == Status::not_found) return reply(command, {}, {{"found", "FALSE"}});
    if (result.failed()) return reply(command, result);
    reply(command, result, {{"found", "TRUE"}, {"value", std::string(result.value.view())}});
  }

  void on_request(const Pairs& request) {
    const std::string& command = field(request, "cmd");
    const auto text = [&](std::string_view name) { return field(request, name); };
    if (command == "kvs-get") return reply_found(command, rank_.get(text("key")));
    if (command == "kvs-put") return reply(command, rank_.put(text("key"), text("value")));
    if (command == "kvs-fence") return rank_.barrier(kFence);
    if (command == "fullinit") return on_init();
    if (command == "job-getid") return reply(command, {}, {{"jobid", rank_.job_name()}});
    if (command == "info-getjobattr") return reply_found(command, job_attribute(text("key")));
    if (command == "info-getnodeattr") return get_node_attribute(request);
    if (command == "info-putnodeattr") {
      return reply(command,
                   rank_.put(private_key("node", text("key")), text("value"), Scope::local));
    }
    if (command == "ring") return begin_ring(request);
    if (command == "name-publish") {
      return rank_.ask_root(kPublish, wire::Publish{text("name"), Bytes(text("port"))});
    }
    if (command == "name-unpublish") {
      return rank_.ask_root(kUnpublish, wire::Unpublish{text("name")});
    }
    if (command == "name-lookup") return rank_.ask_root(kLookup, wire::Lookup{text("name")});
    if (command == "spawn") return spawn(parse_spawn(request));
    if (command == "abort") {
      const std::string* message = find_field(request, "msg");
      return rank_.abort(kAbort, 1, message != nullptr ? *message : "");
    }
    if (command == "finalize") {
      rank_.finalize();
      return reply(command, {});
    }
    reply(command, {Status::protocol, "there is no such command"});
  }

  void on_init() {
    rank_.join(PeerState::pmi2, core::Front::pmi2);
    Pairs pairs{{"pmi-version", "2"},
                {"pmi-subversion", "0"},
                {"rank", std::to_string(rank_.rank())},
                {"size", rank_.attribute("size")},
                {"appnum", rank_.attribute("appnum")}};
    const std::string parent = rank_.attribute("parent_job");
    if (!parent.empty()) pairs.emplace_back("spawner-jobid", wire::job_name(parent));
    reply("fullinit", {}, std::move(pairs));
  }

  wire::Reply job_attribute(std::string_view key) {
    if (key == "universeSize") return {.value = Bytes(rank_.attribute("universe_size"))};
    return key.starts_with("PMI_") ? rank_.get(key) : wire::Reply{Status::not_found};
  }

  void get_node_attribute(const Pairs& request) {
    const char* command = kCommands[kNodeAttribute];
    const std::string& key = field(request, "key");
    if (key == "localRanksCount") {
      return reply_found(command, {.value = Bytes(rank_.attribute("local_size"))});
    }
    if (key == "localRanks") {
      const RankSet peers = RankSet::parse(rank_.attribute("local_peers")).value();
      return reply_found(command, {.value = Bytes(peers.to_list())});
    }
    const std::string* wait = find_field(request, "wait");
    if (wait != nullptr && *wait == "TRUE") {
      return rank_.await_key(kNodeAttribute, private_key("node", key));
    }
    reply_found(command, rank_.get(private_key("node", key)));
  }

  // Slurm's PMIX_Ring: each rank learns what its two neighbours offered it.
  void begin_ring(const Pairs& request) {
    for (const char* side : {"ring-left", "ring-right"}) {
      const wire::Reply result =
          rank_.put(private_key(side, std::to_string(rank_.rank())), field(request, side));
      if (result.failed()) return reply("ring", result);
    }
    rank_.barrier(kRing);
  }

  void finish_ring() {
    const Rank size = parse_number<Rank>(rank_.attribute("size")).value();
    const auto side_of = [&](const char* side, Rank steps) {
      return std::string(
          rank_.get(private_key(side, std::to_string((rank_.rank() + steps) % size))).value.view());
    };
    reply("ring", {},
          {{"ring-count", std::to_string(rank_.rank())},
           {"ring-left", side_of("ring-right", size - 1)},
           {"ring-right", side_of("ring-left", 1)}});
  }

  void spawn(SpawnRequest request) {
    const auto codes =
        std::min<std::uint64_t>(ranks_asked(request.spawn.programs), kMostSpawnCodes);
    spawn_codes_ = join(std::vector<std::string>(codes, "0"), ",");
    rank_.spawn(kSpawn, std::move(request), *this);
  }

  PmiRank rank_;
  std::string spawn_codes_;
};

}  // namespace

std::unique_ptr<Session> make_pmi2_session(const PmiRank& rank) {
  return std::make_unique<Pmi2Session>(rank);
}

}  // namespace convene::front
