// The objects that run a job on Kubernetes. Every pod of an Indexed Job runs the same
// `convene run --rendezvous`. A headless Service gives pod 0 the name that the others call, and a
// Secret holds what they prove to it. See docs/reference/kubernetes.md.
#pragma once

#include "client/cli/kubernetes/job.h"

namespace convene::kubernetes {

// As YAML. Throws for text that YAML cannot hold.
std::string manifests_of(const Job& job, std::string_view secret);

}  // namespace convene::kubernetes
