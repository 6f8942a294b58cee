// The root starts all daemons in one job step, and later ones in steps of their own.
#include <algorithm>
#include <list>
#include <utility>

#include "common/base/log.h"
#include "common/hosts/planted.h"
#include "common/hosts/slurm.h"
#include "daemon/exec/inheritance.h"
#include "daemon/exec/subprocess.h"
#include "daemon/net/daemon_starter.h"

namespace convene::net {
namespace {

class SlurmStarter final : public DaemonStarter {
 public:
  explicit SlurmStarter(Context context) : tree_(std::move(context)) {}

  void start(const HostSet& hosts) override {
    if (tree_.shape.is_root() && !hosts.empty()) start_step(hosts);
  }
  void on_called(HostIndex host) override {
    for (Step& step : steps_) step.has_called |= step.hosts.contains(host);
  }
  void stop_starting() override { is_closing_ = true; }
  void cancel_all() override { steps_.clear(); }
  // srun never ends while a host is silent. It is killed last, since that kills the other daemons
  // before they clean up.
  bool is_running(bool is_any_host_silent) const override {
    return !steps_.empty() && !is_any_host_silent;
  }
  Millis patience(HostIndex) const override { return 2 * tree_.spec.dead_after + 60000; }
  std::string explain_delay(HostIndex host) const override {
    return describe_no_answer(tree_.name_of(host), patience(host),
                              steps_.empty() ? "" : steps_.back().srun->last_words());
  }

 private:
  static constexpr std::size_t kPartsOfStep = 4;
  // Where every step fails, splitting them further would only flood Slurm.
  static constexpr std::size_t kMostSilentSteps = 16;

  struct Step {
    HostSet hosts;
    std::unique_ptr<exec::Subprocess> srun;
    bool has_called = false;  // one of its daemons has
  };

  exec::Subprocess::Request request_for(const HostSet& hosts) const;
  void start_step(const HostSet& hosts);
  void start_in_parts(const HostSet& hosts);
  void on_exit(std::list<Step>::iterator step, const exec::Subprocess::Outcome& outcome);

  Context tree_;
  std::list<Step> steps_;
  bool is_closing_ = false;
};

exec::Subprocess::Request SlurmStarter::request_for(const HostSet& hosts) const {
  std::vector<std::string> names;
  for (const HostIndex host : hosts) names.push_back(tree_.name_of(host));
  std::vector<std::string> argv = srun_command(names);
  for (std::string& word : unless_planted(join_command())) argv.push_back(std::move(word));
  std::vector<std::string> environment = srun_environment();
  exec::mark_step_environment(environment);
  // Killing srun kills every daemon before it can clean up.
  return {.argv = std::move(argv),
          .env = std::move(environment),
          .input = tree_.bootstrap_for(kRootHost).to_line(),
          .parent_death_signal = 0,
          .echo_errors = log_level != LogLevel::error,
          .ends_by_itself = true};
}

void SlurmStarter::start_step(const HostSet& hosts) {
  for (Step& earlier : steps_) earlier.hosts = earlier.hosts.minus(hosts);
  exec::Subprocess::Request request = request_for(hosts);
  const auto step = steps_.insert(steps_.end(), {hosts});
  step->srun = std::make_unique<exec::Subprocess>(
      tree_.loop, tree_.processes, std::move(request),
      [this, step](const auto& outcome) { on_exit(step, outcome); });
}

// One node that is down fails the whole step, and srun does not always say which.
void SlurmStarter::start_in_parts(const HostSet& hosts) {
  const std::size_t most = (hosts.size() + kPartsOfStep - 1) / kPartsOfStep;
  HostSet part;
  for (const HostIndex host : hosts) {
    if (tree_.shape.branch_of(host) != nullptr) part.add(host);
    if (part.size() == most) start_step(std::exchange(part, {}));
  }
  if (!part.empty()) start_step(part);
}

void SlurmStarter::on_exit(std::list<Step>::iterator step,
                           const exec::Subprocess::Outcome& outcome) {
  const HostSet hosts = step->hosts;
  const bool is_worth_splitting =
      outcome.started && !is_closing_ && !step->has_called && hosts.size() > 1 &&
      std::cmp_less(std::ranges::count(steps_, false, &Step::has_called), kMostSilentSteps);
  steps_.erase(step);
  if (is_worth_splitting) return start_in_parts(hosts);
  for (const HostIndex host : hosts) {
    if (!tree_.is_awaited(host)) continue;
    tree_.on_failed(host, fmt::format("cannot start convened on {} with srun: {}",
                                      tree_.name_of(host), outcome.describe()));
  }
  tree_.on_process_ended();
}

}  // namespace

std::unique_ptr<DaemonStarter> make_slurm_starter(DaemonStarter::Context context) {
  return std::make_unique<SlurmStarter>(std::move(context));
}

}  // namespace convene::net
