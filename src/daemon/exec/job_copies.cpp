#include "daemon/exec/job_copies.h"

#include "common/base/text.h"
#include "daemon/exec/shipper.h"

namespace convene::exec {
namespace {

constexpr Millis kSurveyPatience = 10000;

// A rank that spawns may name its directory or program by the folder of its own host's copies.
void move_into(const std::string& folder, const wire::Shipment& shipment, std::string& path) {
  constexpr std::string_view kEnd = "-XXXXXX/files";
  const std::string tag = '-' + wire::tag_of(shipment);
  const std::size_t at = path.find(tag);
  if (path.starts_with('/') && at != std::string::npos)
    path.replace(0, at + tag.size() + kEnd.size(), folder);
}

}  // namespace

JobCopies::JobCopies(const Services& services, const core::Job& job)
    : services_(services),
      number_(job.number()),
      shipment_(job.spec.shipment),
      patience_(services.loop, [this] { conclude(doubt()); }) {}

JobCopies::~JobCopies() {
  if (shipment_.id != 0) services_.shipper.forget(number_);
}

void JobCopies::fetch(std::function<void(const std::string&)> on_done) {
  services_.shipper.ask(wire::ShipUnpack{number_, shipment_},
                        [this, on_done = std::move(on_done)](const wire::ShipAnswer& answer) {
                          folder_ = answer.text;
                          const core::Job* job = services_.core().find_job(number_);
                          if (job != nullptr && answer.problem.empty()) {
                            std::vector<wire::Program> programs = job->spec.programs;
                            for (wire::Program& program : programs) {
                              move_into(folder_, shipment_, program.directory);
                              move_into(folder_, shipment_, program.argv.front());
                            }
                            services_.core().on_job_moved(number_, folder_, std::move(programs));
                          }
                          on_done(answer.problem);
                        });
}

void JobCopies::report_results(io::Callback on_done) {
  if (folder_.empty()) return on_done();
  on_reported_ = std::move(on_done);
  patience_.start(kSurveyPatience);
  services_.shipper.ask(wire::ShipSurvey{number_, shipment_.id},
                        [this](const wire::ShipAnswer& answer) {
                          conclude(answer.problem.empty() ? answer.text : doubt());
                        });
}

void JobCopies::conclude(const std::string& news) {
  patience_.cancel();
  services_.shipper.forget(number_);
  if (!news.empty()) services_.core().tell_root(wire::Notice{number_, news});
  std::exchange(on_reported_, nullptr)();
}

std::string JobCopies::doubt() const {
  return printable(fmt::format("anything that the ranks wrote is kept in {}:{}",
                               services_.core().context().name_of(services_.host.index), folder_));
}

}  // namespace convene::exec
