#include "client/cli/kubernetes/manifests.h"

#include <utf8cpp/utf8.h>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::kubernetes {
namespace {

constexpr std::uint16_t kRendezvousPort = 29399;  // clear of PyTorch's 29400 and 29500
// After the ranks' grace, convene has this long to write the last output and say why it ended.
constexpr Millis kTimeToWindUp = 10000;

constexpr char kSecret[] = R"(apiVersion: v1
kind: Secret
metadata:{side_metadata}
immutable: true  # or a pod that is replaced might get another secret than the rest
stringData: {{secret: {secret}}}
)";

constexpr char kService[] = R"(apiVersion: v1
kind: Service
metadata:{side_metadata}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {labels}
)";

constexpr char kJob[] = R"(apiVersion: batch/v1
kind: Job
metadata:{metadata}
spec:
  completionMode: Indexed
  completions: {pods}
  parallelism: {pods}
  backoffLimit: {replacements}
  podFailurePolicy:
    rules:
    - action: {on_disruption}
      onPodConditions: [{{type: DisruptionTarget}}]
    # A pod that lost the others, or was killed, may be replaced. Any other status is the job's own.
    - action: FailJob
      onExitCodes: {{containerName: ranks, operator: NotIn, values: [125, 137, 143]}}
  # Pod 0 knows the outcome, even if a replacement came too late to take part.
  successPolicy: {{rules: [{{succeededIndexes: "0"}}]}}
  template:
    metadata:
      labels: {labels}
      annotations: {{kubectl.kubernetes.io/default-container: ranks}}
    spec:
      subdomain: {side_name}
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {grace}
      imagePullSecrets: {pull_secrets}
      securityContext: {pod_security}
      initContainers:
      - name: convene
        image: {init_image}
        command: [/.convene/libexec/cp, -Rf, /.convene/bin, /.convene/lib, /.convene/libexec, /to]
        resources: {init_resources}
        securityContext: {no_privileges}
        volumeMounts:
        - {{name: convene, mountPath: /to}}
      # A mounted Secret belongs to root. convene needs a copy that only the image's user can read.
      - name: secret
        image: {image}
        command: [/.convene/libexec/install, -m, "600", /.convene-from/secret, /.convene-secret]
        resources: {init_resources}
        securityContext: {security}
        volumeMounts:
        - {{name: convene, mountPath: /.convene, readOnly: true}}
        - {{name: secret, mountPath: /.convene-from, readOnly: true}}
        - {{name: own-secret, mountPath: /.convene-secret}}
      containers:
      - name: ranks
        image: {image}
        command: {command}
        resources: {resources}
        securityContext: {security}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {{name: convene, mountPath: /.convene, readOnly: true}}
        - {{name: own-secret, mountPath: /.convene-secret, readOnly: true}}
        - {{name: shm, mountPath: /dev/shm}}{claim_mounts}
      volumes:
      - {{name: convene, emptyDir: {{}}}}
      - {{name: secret, secret: {{secretName: {side_name}}}}}
      - {{name: own-secret, emptyDir: {{medium: Memory}}}}
      - {{name: shm, emptyDir: {{medium: Memory{shm_limit}}}}}{claim_volumes}
)";

constexpr char kNoPrivileges[] = "{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}";

// Printable ASCII only, since YAML takes some other characters for line breaks and forbids more.
std::string yaml_text(std::string_view text) {
  if (!utf8::is_valid(text)) fail("Kubernetes takes only UTF-8, which '{}' is not", excerpt(text));
  std::string yaml = "\"";
  for (const char32_t letter : utf8::utf8to32(text)) {
    if (letter == '"' || letter == '\\') yaml += '\\';
    yaml += letter >= ' ' && letter <= '~' ? std::string(1, static_cast<char>(letter))
                                           : fmt::format("\\U{:08x}", std::uint32_t{letter});
  }
  return yaml + '"';
}

// The kubelet would fill in $(NAME) in a command, and makes one '$' of two.
std::string yaml_word(std::string_view word) {
  std::string escaped;
  for (const char letter : word) escaped.append(letter == '$' ? 2 : 1, letter);
  return yaml_text(escaped);
}

std::string command_of(const Job& job) {
  std::vector<std::string> words{
      "/.convene/bin/convene",
      "run",
      "-N",
      std::to_string(job.hosts),
      "--rendezvous",
      fmt::format("{}-0.{}:{}", job.name, job.side_name(), kRendezvousPort),
      "--secret-file",
      "/.convene-secret/secret",
      "--name",
      job.name};
  words.insert(words.end(), job.run_words.begin(), job.run_words.end());
  for (std::string& word : words) word = yaml_word(word);
  return fmt::format("[{}]", join(words, ", "));
}

// Requests are left to equal the limits. The init containers have the CPUs and memory too, as a
// quota demands and as the pod needs to get CPUs of its own; that adds nothing to its needs.
std::string resources_of(const Job& job, bool is_init) {
  std::vector<std::string> limits;
  for (const auto& [name, amount] : job.resources) {
    if (is_init && name != "cpu" && name != "memory") continue;
    limits.push_back(yaml_text(name) + ": " + yaml_text(amount));
  }
  return fmt::format("{{limits: {{{}}}}}", join(limits, ", "));
}

std::string pod_security_of(const Job& job) {
  if (!job.user) return "{}";
  return fmt::format(
      "{{runAsUser: {}, runAsNonRoot: true, seccompProfile: {{type: RuntimeDefault}}}}", *job.user);
}

std::string pull_secrets_of(const Job& job) {
  std::vector<std::string> entries;
  for (const std::string& name : job.pull_secrets)
    entries.push_back("{name: " + yaml_text(name) + "}");
  return fmt::format("[{}]", join(entries, ", "));
}

// The mounts, and their volumes. A pod that has two volumes for one claim never starts.
std::pair<std::string, std::string> claims_of(const Job& job) {
  std::string mounts;
  std::string volumes;
  std::map<std::string, std::size_t> numbers;
  for (const Mount& mount : job.mounts) {
    const auto [entry, is_new] = numbers.try_emplace(mount.claim, numbers.size());
    mounts += fmt::format("\n        - {{name: claim-{}, mountPath: {}}}", entry->second,
                          yaml_text(mount.directory));
    if (!is_new) continue;
    volumes += fmt::format("\n      - {{name: claim-{}, persistentVolumeClaim: {{claimName: {}}}}}",
                           entry->second, yaml_text(mount.claim));
  }
  return {mounts, volumes};
}

}  // namespace

std::string manifests_of(const Job& job, std::string_view secret) {
  using fmt::arg;
  const std::string labels = fmt::format(
      "{{app.kubernetes.io/name: convene, app.kubernetes.io/instance: {}}}", yaml_text(job.name));
  const auto metadata_for = [&](const std::string& name) {
    return fmt::format("\n  name: {}{}\n  labels: {}", yaml_text(name),
                       job.name_space.empty() ? "" : "\n  namespace: " + yaml_text(job.name_space),
                       labels);
  };
  const auto [claim_mounts, claim_volumes] = claims_of(job);
  return fmt::format(
      fmt::runtime(join({kSecret, kService, kJob}, "---\n")),
      arg("metadata", metadata_for(job.name)), arg("side_metadata", metadata_for(job.side_name())),
      arg("labels", labels), arg("secret", yaml_text(secret)),
      arg("side_name", yaml_text(job.side_name())), arg("pods", job.pods),
      arg("replacements", job.replacements),
      arg("on_disruption", job.replacements > 0 ? "Ignore" : "Count"),
      arg("grace", (job.grace + kTimeToWindUp) / 1000), arg("pull_secrets", pull_secrets_of(job)),
      arg("pod_security", pod_security_of(job)), arg("no_privileges", kNoPrivileges),
      arg("security", job.user ? kNoPrivileges : "{}"), arg("image", yaml_text(job.image)),
      arg("init_image", yaml_text(job.init_image)), arg("init_resources", resources_of(job, true)),
      arg("resources", resources_of(job, false)), arg("command", command_of(job)),
      arg("shm_limit", job.shm_size.empty() ? "" : ", sizeLimit: " + yaml_text(job.shm_size)),
      arg("claim_mounts", claim_mounts), arg("claim_volumes", claim_volumes));
}

}  // namespace convene::kubernetes
