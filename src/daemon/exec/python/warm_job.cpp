#include "daemon/exec/python/warm_job.h"

#include <csignal>

#include "common/base/error.h"
#include "daemon/exec/python/interpreter.h"

namespace convene::exec::python {

WarmRun::WarmRun(const wire::JobSpec& spec, std::string folder_stem)
    : number(spec.run),
      modules_(spec.preimport),
      folder_stem_(std::move(folder_stem)),
      processes_(spec.programs.size()) {}

std::shared_ptr<WarmProcess> WarmRun::process_for(std::uint32_t program, Starter& starter,
                                                  const RankOrder& order,
                                                  const WarmProcess* outdated) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<WarmProcess>& process = processes_.at(program);
  if (process == nullptr || process.get() == outdated) {
    process = std::make_shared<WarmProcess>(starter, order, modules_,
                                            fmt::format("{}-{}", folder_stem_, ++started_));
  }
  return process;
}

WarmJob::WarmJob(std::shared_ptr<WarmRun> run, JobNumber number, bool is_restart)
    : run_(std::move(run)), number_(number), is_restart_(is_restart) {}

// Gives 0 if no rank is wanted.
pid_t WarmJob::fork(Starter& starter, std::uint32_t program, const RankOrder& order) {
  std::shared_ptr<WarmProcess> process;
  for (int tries = 0; tries < 2; ++tries) {
    process = run_->process_for(program, starter, order, process.get());
    if (!process->await_import(order) || number_ == 0) return 0;
    if (const std::optional<pid_t> pid = process->fork(order)) return *pid;
  }
  fail("the warm process did not fork a rank, and nor did a new one");
}

StartResult WarmJob::start(Starter& starter, std::uint32_t program, const Command& command,
                           const Instance& instance) {
  const RankOrder order{command,
                        instance,
                        number_,
                        is_restart_,
                        [this] { return ending_signal_ >= 0 || run_->has_ended; },
                        [this] { return ending_signal_ == SIGINT || run_->has_ended; }};
  try {
    // The ordinary start explains a program that is missing.
    if (const std::string file = find_program(command); !file.empty()) {
      require_python(command, file);
      return {fork(starter, program, order)};
    }
  } catch (const Error& error) {
    const std::lock_guard lock(mutex_);
    if (!reason_ && !order.is_interrupted()) reason_ = error.what();
  }
  return number_ == 0 || order.is_cancelled() ? StartResult{} : starter.start(command, instance);
}

std::string WarmJob::take_reason() {
  const std::lock_guard lock(mutex_);
  return reason_ ? std::exchange(*reason_, {}) : "";
}

}  // namespace convene::exec::python
