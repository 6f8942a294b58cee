#include "daemon/front/pmix/fences.h"

#include "common/base/error.h"
#include "common/os/mapping.h"
#include "common/wire/segment.h"

namespace convene::pmix {
namespace {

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
  std::string key;
  std::size_t replies_due;
  Done done;  // empty once called
  Bytes blobs;

  void finish(pmix_status_t status) {
    if (done) std::exchange(done, nullptr)(status, std::move(blobs));
  }
};

void Fences::start(Request request) {
  std::vector<JobNumber> jobs;
  for (const Proc& proc : request.procs) jobs.push_back(proc.job);
  namespaces_.require(jobs, [this, request = std::move(request)](pmix_status_t status) {
    if (status != PMIX_SUCCESS) return request.done(status, {});
    const auto members = members_of(request.procs);
    if (!members) return request.done(PMIX_ERR_BAD_PARAM, {});
    enter(request, *members);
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

void Fences::enter(const Request& request, const std::vector<wire::Members>& members) {
  const wire::IdentReply& self = link_.identity();
  RankSet local;
  for (const wire::Members& part : members) {
    if (part.job == self.job) local = part.ranks.intersection(self.local_ranks);
  }
  if (local.empty()) return request.done(PMIX_ERR_BAD_PARAM, {});

  const auto fence =
      std::make_shared<Pending>(Pending{blob_key(members), local.size(), request.done});
  for (const Rank rank : local) {
    wire::Fence message{members, request.blob.has_value()};
    if (request.blob && rank == local.front()) {
      message.entries.push_back({.key = fence->key, .value = *request.blob});
    }
    link_.request(rank, message, [this, fence](const wire::Reply& reply, const Fd& segment) {
      on_reply(*fence, reply, segment);
    });
  }
  if (request.timeout == kForever) return;
  agenda_.post(
      [weak = std::weak_ptr(fence)] {
        if (const auto late = weak.lock()) late->finish(PMIX_ERR_TIMEOUT);
      },
      request.timeout);
}

void Fences::on_reply(Pending& fence, const wire::Reply& reply, const Fd& segment) {
  if (reply.failed()) return fence.finish(to_pmix(reply.status));
  if (reply.segment_size > 0) {
    const std::optional<Bytes> collected = map_file(segment.get(), reply.segment_size);
    if (!collected) fail_errno("cannot map the data that a fence collected");
    fence.blobs = join_blobs(collected->view(), fence.key);
  }
  if (--fence.replies_due > 0) return;
  history_ = std::hash<std::string>()(fmt::format("{:x}{}", history_, fence.key));
  fence.finish(PMIX_SUCCESS);
}

}  // namespace convene::pmix
