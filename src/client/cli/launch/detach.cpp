#include "client/cli/launch/detach.h"

#include "client/cli/jobs/job_log.h"
#include "client/cli/tree/state_directory.h"
#include "client/cli/tree/working_directory.h"
#include "client/display/console.h"
#include "common/base/text.h"

namespace convene {

void prepare_for_recorder(Instructions& instructions) {
  JobLogs().check_writable();
  const Follower trial(instructions);
  OutputOptions& output = instructions.output;
  for (std::string* path : {&output.out_file, &output.err_file}) {
    if (!path->empty() && output.directory.empty()) *path = absolute_path(*path);
  }
  for (std::string* path : {&output.directory, &instructions.report_path}) {
    if (!path->empty()) *path = absolute_path(*path);
  }
}

void submit_detached(wire::Submit order, const Instructions& instructions, Tree& tree) {
  Control& control = *tree.control;
  if (tree.own) {
    // Logins may need this session's keys. And the id must lead to the job as soon as it is
    // printed.
    if (tree.state.id.empty()) tree.state = control.await_tree();
    do_unless_it_hangs([entry = describe_own_tree(tree.state.id, "", order.spec.shown_name(),
                                                  control.root_pid())] { register_tree(entry); });
  }
  order.detached = true;
  order.instructions = Bytes(wire::encode(instructions));
  const wire::Submitted reply = control.call<wire::Submitted>(order, kForever).value();
  if (!reply.error.empty()) {
    if (tree.own) unregister_tree(tree.state.id);
    throw Error(reply.error);
  }
  control.release_tree();
  print(reply.id + '\n');
}

}  // namespace convene
