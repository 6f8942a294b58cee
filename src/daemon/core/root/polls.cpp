#include "daemon/core/root/polls.h"

#include "common/wire/stack_messages.h"

namespace convene::core {

void Polls::ask(wire::Query query, Millis patience, OnDone on_done) {
  query.client = wire::kNoClient;
  query.ticket = ++last_ticket_;
  const bool is_merged = query.topic == wire::StacksReport::kTopic;
  polls_[query.ticket] = {is_merged ? HostSet::only(kRootHost) : query.hosts, std::move(on_done)};
  deadlines_.set(query.ticket, context_.now + (query.hosts.empty() ? 0 : patience));
  if (!query.hosts.empty()) context_.send(kRootHost, query);
}

void Polls::on_answer(wire::Answer answer) {
  const auto found = polls_.find(answer.ticket);
  if (found == polls_.end()) return;
  Poll& poll = found->second;
  poll.missing.remove(answer.host);
  poll.answers.push_back(std::move(answer));
  if (poll.missing.empty()) deadlines_.set(found->first, context_.now);
}

void Polls::on_hosts_lost(const HostSet& hosts) {
  for (auto& [ticket, poll] : polls_) {
    poll.missing = poll.missing.minus(hosts);
    if (poll.missing.empty()) deadlines_.set(ticket, context_.now);
  }
}

void Polls::on_deadline() {
  while (const auto ticket = deadlines_.take_due(context_.now)) {
    Poll poll = std::move(polls_.extract(*ticket).mapped());
    poll.on_done(std::move(poll.answers));
  }
}

}  // namespace convene::core
