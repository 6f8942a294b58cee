// Every hop takes one millisecond here, so the time that an exchange takes is its rounds.
#include <cmath>

#include "cluster.h"
#include "common/base/error.h"
#include "scenario.h"

namespace convene::sim {
namespace {

constexpr std::uint32_t kRanksPerHost = 10;
constexpr std::uint32_t kFanout = 16;
constexpr std::size_t kAddressBytes = 64;

struct Cost {
  const char* exchange;
  std::uint64_t messages = 0;
  std::uint64_t busiest_link = 0;  // bytes, in one direction
  Millis rounds = 0;
};

class Exchanges {
 public:
  explicit Exchanges(std::uint32_t hosts)
      : size_(hosts * kRanksPerHost),
        cluster_({hosts, kFanout, 1, 1}, 0,
                 {[](HostIndex, const core::Order&) {},
                  [this](const core::Response& response) { on_response(response); },
                  [this](HostIndex from, const core::Send& send) { on_send(from, send); }}) {
    wire::JobSpec spec{.programs = {{.argv = {"rank"}, .count = size_}}, .torch = false};
    spec.placement.append_block(0, hosts, kRanksPerHost);
    cluster_.submit(spec);
    cluster_.run();
    for (Rank rank = 0; rank < size_; ++rank) {
      node_of(rank).put({1, rank}, {{Scope::global, "address", Bytes(address_of(rank))}});
    }
  }

  std::vector<Cost> measure_all() {
    return {measure("fence", 1,
                    [&](Rank rank) {
                      node_of(rank).fence({1, rank}, {kNoRank}, {});
                    }),
            measure("ring gets", 2,
                    [&](Rank rank) { get(rank, rank + 1), get(rank, rank + size_ - 1); }),
            measure("collecting fence", 1,
                    [&](Rank rank) {
                      node_of(rank).fence({1, rank}, {kNoRank}, {.collect = true});
                    }),
            measure("gets after it", 1, [&](Rank rank) { get(rank, rank + size_ / 2); })};
  }

 private:
  static std::string address_of(Rank rank) { return fmt::format("{:{}}", rank, kAddressBytes); }
  core::Node& node_of(Rank rank) { return cluster_.node(rank / kRanksPerHost); }

  void get(Rank rank, Rank owner) {
    node_of(rank).get({1, rank}, {owner % size_}, {.rank = owner % size_, .key = "address"});
  }

  Cost measure(const char* exchange, std::uint32_t replies_each,
               const std::function<void(Rank)>& request) {
    cost_ = {exchange};
    bytes_.clear();
    replies_ = 0;
    began_ = cluster_.now();
    for (Rank rank = 0; rank < size_; ++rank) request(rank);
    cluster_.run();
    if (replies_ != std::uint64_t{size_} * replies_each) {
      fail("{}: only {} replies", exchange, replies_);
    }
    return cost_;
  }

  void on_response(const core::Response& response) {
    const auto owner = static_cast<Rank>(response.ticket.peer);
    if (response.reply.status != Status::ok ||
        (owner != kNoRank && response.reply.value.view() != address_of(owner))) {
      fail("{}: a wrong reply", cost_.exchange);
    }
    ++replies_;
    cost_.rounds = cluster_.now() - began_;
  }

  void on_send(HostIndex from, const core::Send& send) {
    // A report goes once in a job's life, and an acknowledgement twice a second, whatever it does.
    if (send.frame.is<wire::Progress>() || send.frame.is<wire::Ack>()) return;
    ++cost_.messages;
    cost_.busiest_link =
        std::max(cost_.busiest_link, bytes_[{from, send.hop}] += send.frame.size());
  }

  std::uint32_t size_;
  Cluster cluster_;
  Cost cost_{"start"};
  std::map<std::pair<HostIndex, HostIndex>, std::uint64_t> bytes_;
  std::uint64_t replies_ = 0;
  Millis began_ = 0;
};

// A job has one rank on each of the hosts just below an inner daemon, which is killed in the middle
// of a fence. However large the tree, the repair may cost only so much for each of those hosts.
void check_repair(std::uint32_t hosts) {
  constexpr HostIndex kVictim = 1;
  constexpr std::uint64_t kMostMessagesEach = 12;
  std::uint64_t messages = 0;
  std::uint64_t replies = 0;
  Cluster cluster(
      {hosts, kFanout, 1, 1}, 0,
      {[](HostIndex, const core::Order&) {},
       [&](const core::Response& response) { replies += response.reply.failed() ? 0 : 1; },
       [&](HostIndex, const core::Send&) { ++messages; }});
  wire::JobSpec spec{.torch = false};
  for (const auto& branch : cluster.node(kVictim).context().shape.branches())
    spec.placement.append(branch.child, 1);
  spec.programs = {{.argv = {"rank"}, .count = spec.size()}};
  cluster.submit(spec);
  cluster.run();
  messages = 0;
  for (Rank rank = 0; rank < spec.size(); ++rank)
    cluster.node(spec.placement.host_of(rank)).fence({1, rank}, {}, {});
  cluster.after(2, [&] { cluster.kill_daemon(kVictim); });
  cluster.run();
  fmt::print("A repair among {} daemons, for {} orphans: {} messages\n", hosts, spec.size(),
             messages);
  if (replies != spec.size())
    fail("repair: only {} of {} ranks left the fence", replies, spec.size());
  if (messages > kMostMessagesEach * spec.size())
    fail("repair: the cost outgrows the hosts affected");
}

// Every rank but the last has the same stack, so no link should carry more than two.
void check_stacks(std::uint32_t hosts) {
  constexpr std::size_t kMostBytes = 1024;
  std::size_t messages = 0;
  wire::StacksReport merged;
  std::optional<Cluster> cluster;
  const auto on_order = [&](HostIndex host, const core::Order& order) {
    if (const auto* query = std::get_if<wire::Query>(&order)) {
      const wire::StackGroup stack{RankSet::only(host),
                                   {{host + 1 < hosts ? "MPI_Barrier" : "MPI_Recv"}}};
      cluster->node(host).on_stacks(
          {query->client, query->ticket, {HostSet::only(host), {}, {stack}}});
    } else if (const auto* reply = std::get_if<wire::ToClient>(&order);
               reply != nullptr && reply->kind == wire::Answer::kKind) {
      merged = wire::decode<wire::StacksReport>(wire::decode<wire::Answer>(reply->payload).body);
    }
  };
  const auto on_send = [&](HostIndex, const core::Send& send) {
    if (!send.frame.is<wire::Gathered>()) return;
    ++messages;
    if (send.frame.size() > kMostBytes) fail("stacks: they are not merged on their way up");
  };
  cluster.emplace(Cluster::Shape{hosts, kFanout, 1, 1}, 0,
                  Cluster::Hooks{on_order, nullptr, on_send});
  const wire::Query query{.topic = std::string(wire::StacksReport::kTopic),
                          .hosts = HostSet::span(0, hosts)};
  cluster->node(kRootHost).on_client_frame({1, wire::Query::kKind, 0, Bytes(wire::encode(query))});
  cluster->run();
  if (messages != hosts - 1 || merged.stacks.size() != 2 ||
      merged.stacks[0].ranks.size() != hosts - 1)
    fail("stacks: {} messages gave {} groups", messages, merged.stacks.size());
}

std::vector<Cost> measure_and_print(std::uint32_t hosts) {
  std::vector<Cost> costs = Exchanges(hosts).measure_all();
  const auto depth = static_cast<Millis>(std::ceil(std::log(hosts) / std::log(kFanout)));
  for (const Cost& cost : costs) {
    fmt::print("| {} | {} | {} | {} | {} | {} |\n", cost.exchange, hosts, hosts * kRanksPerHost,
               cost.messages, cost.busiest_link, cost.rounds);
    // At worst a request goes up and down the tree, and its reply comes back the same way.
    if (cost.rounds > 4 * depth) {
      fail("{}: the rounds outgrow the depth of the tree", cost.exchange);
    }
  }
  return costs;
}

}  // namespace

void measure_scale(std::uint32_t larger_size) {
  fmt::print(
      "| Exchange | Daemons | Ranks | Messages | Bytes on the busiest link | Rounds "
      "|\n|---|--:|--:|--:|--:|--:|\n");
  const std::vector<Cost> small = measure_and_print(larger_size / 10);
  const std::vector<Cost> large = measure_and_print(larger_size);
  check_repair(larger_size / 10);
  check_repair(larger_size);
  check_stacks(larger_size);
  // Ten times the data, and room for the hash table's size being a power of two.
  constexpr std::uint64_t kMostGrowth = 12;
  for (std::size_t i = 0; i < small.size(); ++i) {
    if (large[i].busiest_link > kMostGrowth * small[i].busiest_link ||
        large[i].messages > kMostGrowth * small[i].messages) {
      fail("{}: the traffic grows faster than the data", small[i].exchange);
    }
  }
}

}  // namespace convene::sim
