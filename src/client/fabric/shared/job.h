#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "client/fabric/base/settings.h"
#include "client/fabric/base/thread.h"
#include "client/fabric/shared/wait_reporter.h"
#include "client/fabric/wire/contact.h"

namespace convene::fabric {

// What the fabric learns from the daemon: where ranks are, and which are dead.
class Job {
 public:
  using Inquiry = std::unique_ptr<convene_request_t, decltype(&convene_request_free)>;

  // A null client makes a job of no ranks.
  Job(convene_t* client, const std::string& fabric_name);
  ~Job();

  uint32_t rank() const { return client_ ? convene_rank(client_) : CONVENE_NO_RANK; }
  uint32_t size() const { return client_ ? convene_size(client_) : 0; }

  void announce(Transports transports, std::vector<Contact::Worker> workers);
  const Contact& contact() const { return contact_; }
  Inquiry locate(uint32_t rank);
  // Nothing, until the rank has announced itself.
  std::optional<Contact> answer(const Inquiry& inquiry) const;

  // By the daemon's latest account. Never waits: if that is old, a thread asks for a new one.
  bool is_dead(uint32_t rank);

  void report_wait(uint32_t owner, std::string_view region, Nanos waited) {
    waits_.report(rank(), owner, region, waited);
  }

  // A server's name lasts until `withdraw`, or this object's end.
  void publish(std::string_view name, std::string_view url);
  void withdraw();
  std::string lookup(std::string_view name, int milliseconds);

 private:
  convene_t* client_for(std::string_view name) const;
  void follow_deaths();

  convene_t* client_;
  const std::string fabric_name_;
  std::string key_;  // under which each rank puts its contact
  Contact contact_;
  std::mutex mutex_;
  std::vector<uint32_t> dead_;
  Nanos next_query_ = 0;  // for the dead ranks; kNever while one is under way
  bool ending_ = false;
  std::condition_variable changed_;
  std::thread asker_;
  std::string published_;
  WaitReporter waits_;
};

}  // namespace convene::fabric
