// Finding this user's trees and jobs through the daemons on this host.
#pragma once

#include <memory>

#include "client/cli/tree/control.h"

namespace convene {

// A daemon that takes longer over a question is shown as silent.
inline constexpr Millis kAnswerPatience = 1500;

struct FoundTree {
  std::shared_ptr<Control> control;
  wire::TreeState state;
};

struct FoundJob {
  FoundTree tree;
  wire::JobSummary job;
};

struct Survey {
  std::vector<FoundTree> trees;
  std::vector<std::string> silent;  // the ids of trees whose daemon here, or root, does not answer
};

// Asks all trees at once, so the silent ones cost one short wait in all.
Survey survey_trees();

std::optional<FoundTree> find_pool(std::string_view name);

// A job that has not ended, by id or name; with neither, the only one. Throws if several match, or
// if none does while a tree is silent.
std::optional<FoundJob> find_job(std::string_view id_or_name);
// The same, but throws an Error that says what became of the job, or which jobs there are.
FoundJob require_job(std::string_view id_or_name);
// The same, but a finished job will do. That has no tree.
FoundJob require_job_or_record(std::string_view id_or_name);

std::string describe_silence(std::string_view tree_id);
// Why find_job() found nothing.
std::string describe_absence(std::string_view id_or_name);

}  // namespace convene
