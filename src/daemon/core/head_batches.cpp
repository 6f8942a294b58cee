// An array's jobs, or a job's attempts, as one thing to end and to wait for. Only their launcher
// knows whether more will come, and what they add up to.
#include "daemon/core/head.h"

namespace convene::core {

JobNumber Head::batch_of(ClientId launcher) const {
  for (const auto& [number, batch] : batches_) {
    if (batch.launcher == launcher) return number;
  }
  return 0;
}

JobNumber Head::join_batch(ClientId launcher, JobNumber run) {
  const JobNumber known = batch_of(launcher);
  const JobNumber number = known != 0 ? known : run;
  batches_[number].launcher = launcher;
  batches_[number].runs.insert(run);
  return number;
}

void Head::leave_batch(JobNumber number, JobNumber run) {
  batches_.at(number).runs.erase(run);
  announce_if_ended(number);
}

// It does not wait for the launcher, which may be stopped.
void Head::end_batch(const wire::EndBatch& order) {
  if (!batches_.contains(order.batch)) return;
  const Batch batch = batches_.at(order.batch);
  reply({batch.launcher, wire::EndBatch::kKind, 0}, order);
  conclude_batch(order.batch, order.cause);
  end_runs({batch.runs.begin(), batch.runs.end()}, order.cause, order.signal);
}

// The first outcome stands.
void Head::conclude_batch(JobNumber number, wire::Cause outcome) {
  if (!batches_.contains(number) || batches_.at(number).outcome) return;
  batches_.at(number).outcome = std::move(outcome);
  announce_if_ended(number);
}

void Head::announce_if_ended(JobNumber number) {
  const Batch& batch = batches_.at(number);
  if (!batch.outcome || !batch.runs.empty()) return;
  for (const ClientId watcher : batch.watchers) {
    reply({watcher, wire::BatchEnded::kKind, 0}, wire::BatchEnded{*batch.outcome, number});
  }
  batches_.erase(number);
}

}  // namespace convene::core
