#pragma once

#include "daemon/exec/services.h"

namespace convene::exec {

// One job's use of its run's shipped files on this host. For a job without any it does nothing.
class JobCopies {
 public:
  JobCopies(const Services& services, const core::Job& job);
  JobCopies(const JobCopies&) = delete;
  ~JobCopies();

  bool are_missing() const { return shipment_.id != 0 && folder_.empty(); }
  // Makes the copies' folder the job's directory. The problem is empty if that went well.
  void fetch(std::function<void(const std::string& problem)> on_done);
  // Once the ranks have gone: tells the user where any files that they wrote are kept.
  void report_results(io::Callback on_done);

 private:
  void conclude(const std::string& news);
  std::string doubt() const;

  const Services& services_;
  const JobNumber number_;
  const wire::Shipment shipment_;
  std::string folder_;
  io::Callback on_reported_;
  io::Timer patience_;
};

}  // namespace convene::exec
