#include "daemon/front/pmix/fences.h"

#include "common/base/error.h"
#include "common/os/mapping.h"
#include "common/wire/segment.h"

namespace convene::pmix {
namespace {

constexpr Millis kTimeForNews = 5000;

// Fences over different members may overlap, so each set has a key of its own.
std::string blob_key(const std::vector<wire::Members>& members) {
  const std::string encoded = wire::encode(wire::Fence{.members = members});
  return fmt::format("pmix-fence.{:x}", std::hash<std::string>()(encoded));
}

Bytes join_blobs(std::string_view segment, std::string_view key) {
  std::string joined;
  for (const wire::Record& record : wire::Segment(segment).records()) {
    if (record.key == key) joined += record.value;
  }
  return Bytes(std::move(joined));
}

}  // namespace

struct Fences::Pending {
  Request request;  // whose `done` is empty once called
  std::vector<wire::Members> members;
  std::string key;
  std::uint32_t round = 0;  // how often it has failed
  std::size_t replies_due = 0;
  bool has_ended = false;  // for some local rank
  Bytes blobs;

  void finish(pmix_status_t status) {
    if (request.done) std::exchange(request.done, nullptr)(status, std::move(blobs));
  }
};

void Fences::start(Request request) {
  std::vector<JobNumber> jobs;
  for (const Proc& proc : request.procs) jobs.push_back(proc.job);
  namespaces_.require(jobs, [this, request = std::move(request)](pmix_status_t status) {
    if (status != PMIX_SUCCESS) return request.done(status, {});
    const auto members = members_of(request.procs);
    if (!members) return request.done(PMIX_ERR_BAD_PARAM, {});
    const auto fence = std::make_shared<Pending>(Pending{request, *members});
    enter(fence);
    if (request.timeout == kForever) return;
    agenda_.post(
        [weak = std::weak_ptr(fence)] {
          if (const auto late = weak.lock()) late->finish(PMIX_ERR_TIMEOUT);
        },
        request.timeout);
  });
}

std::optional<std::vector<wire::Members>> Fences::members_of(const std::vector<Proc>& procs) const {
  std::map<JobNumber, RankSet> by_job;
  for (const Proc& proc : procs) {
    const std::uint32_t size = namespaces_.map_of(proc.job).placement.size();
    if (proc.rank == PMIX_RANK_WILDCARD) {
      by_job[proc.job].add_span(0, size);
    } else if (proc.rank < size) {
      by_job[proc.job].add(proc.rank);
    } else {
      return std::nullopt;
    }
  }
  std::vector<wire::Members> members;
  for (auto& [job, ranks] : by_job) members.push_back({job, std::move(ranks)});
  return members;
}

void Fences::enter(const PendingPtr& fence) {
  const Request& request = fence->request;
  if (request.spares_the_dead) fence->members = deaths_.survivors_of(fence->members);
  const wire::IdentReply& self = link_.identity();
  RankSet local;
  for (const wire::Members& part : fence->members) {
    if (part.job == self.job) local = part.ranks.intersection(self.local_ranks);
  }
  if (local.empty()) return fence->finish(PMIX_ERR_BAD_PARAM);

  fence->key = blob_key(fence->members);
  fence->replies_due = local.size();
  for (const Rank rank : local) {
    wire::Fence message{fence->members, request.blob.has_value()};
    if (request.blob && rank == local.front()) {
      message.entries.push_back({.key = fence->key, .value = *request.blob});
    }
    link_.request(rank, message,
                  [this, fence, round = fence->round](const wire::Reply& reply, const Fd& segment) {
                    if (round == fence->round) on_reply(fence, reply, segment);
                  });
  }
}

void Fences::on_reply(const PendingPtr& fence, const wire::Reply& reply, const Fd& segment) {
  // A local rank that dies in the fence has entered it, so the others' replies decide.
  const bool has_exited = fence->request.spares_the_dead && reply.status == Status::job_ending;
  if (reply.failed() && !has_exited) return on_failed(fence, reply.status);
  if (reply.segment_size > 0) {
    const std::optional<Bytes> collected = map_file(segment.get(), reply.segment_size);
    if (!collected) fail_errno("cannot map the data that a fence collected");
    fence->blobs = join_blobs(collected->view(), fence->key);
  }
  fence->has_ended = fence->has_ended || !has_exited;
  if (--fence->replies_due > 0) return;
  if (!fence->has_ended) return fence->finish(to_pmix(reply.status));
  history_ = std::hash<std::string>()(fmt::format("{:x}{}", history_, fence->key));
  fence->finish(PMIX_SUCCESS);
}

void Fences::on_failed(const PendingPtr& fence, Status status) {
  ++fence->round;
  if (!fence->request.spares_the_dead || status != Status::rank_gone) {
    return fence->finish(to_pmix(status));
  }
  if (has_lost_members(*fence)) return enter(fence);
  awaiting_news_.push_back(fence);
  // No news comes of a member that has finalized and left.
  agenda_.post(
      [this, fence, round = fence->round, status] {
        if (round == fence->round && std::erase(awaiting_news_, fence) > 0) {
          fence->finish(to_pmix(status));
        }
      },
      kTimeForNews);
}

void Fences::on_deaths() {
  for (const PendingPtr& fence : std::exchange(awaiting_news_, {})) {
    has_lost_members(*fence) ? enter(fence) : awaiting_news_.push_back(fence);
  }
}

bool Fences::has_lost_members(const Pending& fence) const {
  return deaths_.survivors_of(fence.members) != fence.members;
}

}  // namespace convene::pmix
