"""Stands in for the scheduler, the kubelet and DNS, beside the control plane of with-kubernetes.

It runs a pod's containers as their spec says, each as process 1 of namespaces of its own on a
testnet host, and reports to the API server. It does not enforce resources or capabilities.
"""
import base64
import contextlib
import json
import os
import re
import signal
import socket
import ssl
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

from harness import PROGRAMS, PYTHON, Background, execute, wait_until

CONTROL_PLANE = Path("/mnt/kubernetes")
CORE = "api/v1/namespaces/default"


def api(path, method="GET", body=None):
    token = (CONTROL_PLANE / "tokens").read_text().partition(",")[0]
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    request = urllib.request.Request(
        f"https://127.0.0.1:6443/{path}", body and json.dumps(body).encode(), method=method,
        headers={"Authorization": f"Bearer {token}", "Content-Type": kind})
    trust = ssl.create_default_context(cafile=CONTROL_PLANE / "certificate")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                         urllib.request.HTTPSHandler(context=trust))
    with opener.open(request) as reply:
        return json.load(reply)


def expand(word, variables):
    """Kubernetes fills in $(NAME) if the container has that variable, and makes one $ of two."""
    return re.sub(r"\$\$|\$\(([^)]*)\)",
                  lambda hit: "$" if hit[0] == "$$" else variables.get(hit[1], hit[0]), word)


@dataclass
class Image:
    files: dict  # where each file or folder of the image is on this machine
    user: int = 0
    env: dict = field(default_factory=dict)


class Pod:
    def __init__(self, record, host):
        self.record, self.spec, self.host = record, record["spec"], host
        self.name = record["metadata"]["name"]
        self.path = f"{CORE}/pods/{self.name}"
        self.folder = Path(self.name).resolve()
        self.address = socket.gethostbyname(host)
        self.main = None

    def start(self, images):
        api(f"{self.path}/binding", "POST",
            {"metadata": {"name": self.name}, "target": {"name": self.host}})
        self.folder.mkdir()
        self.know_names({})
        volumes = {volume["name"]: self._make(volume) for volume in self.spec["volumes"]}
        for container in self.spec["initContainers"]:
            init = self._run(container, images[container["image"]], volumes)
            assert init.wait() == 0, init.stderr
        [container] = self.spec["containers"]
        self.main = self._run(container, images[container["image"]], volumes)
        self._report({"phase": "Running", "podIP": self.address, "podIPs": [{"ip": self.address}]})

    def know_names(self, addresses):
        known = {"localhost": "127.0.0.1", self.spec["hostname"]: self.address, **addresses}
        with open(self.folder / "hosts", "a") as hosts:
            hosts.writelines(f"{address} {name}\n" for name, address in known.items())

    def execute(self, *command):
        """As `kubectl exec` does."""
        return execute("nsenter", "-t", self._first_process(), "-m", "-u", "-i", "-n", "-p", "-r",
                       "-w", *command)

    def delete(self, number=signal.SIGTERM):
        api(self.path, "DELETE")
        with contextlib.suppress(OSError, ValueError):  # it may have ended
            os.kill(self._first_process(), number)
        return self.finish()

    def finish(self):
        """Waits for the container, and gives the exit status that it reports."""
        code = self.main.wait()
        code = 128 - code if code < 0 else code
        [container] = self.spec["containers"]
        self._report({"phase": "Failed" if code else "Succeeded", "containerStatuses": [
            {"name": container["name"], "image": container["image"], "imageID": "", "ready": False,
             "restartCount": 0, "state": {"terminated": {"exitCode": code}}}]})
        return code

    def _first_process(self):
        return int(Path(f"/proc/{self.main.pid}/task/{self.main.pid}/children").read_text())

    def _report(self, status):
        api(f"{self.path}/status", "PATCH", {"status": status})

    def _make(self, volume):
        claim = volume.get("persistentVolumeClaim")
        folder = Path(claim["claimName"]).resolve() if claim else self.folder / volume["name"]
        folder.mkdir(exist_ok=True)
        folder.chmod(0o777)
        if secret := volume.get("secret"):
            for name, data in api(f"{CORE}/secrets/{secret['secretName']}")["data"].items():
                (folder / f"..{name}").write_bytes(base64.b64decode(data))
                (folder / f"..{name}").chmod(secret["defaultMode"])
                (folder / name).symlink_to(f"..{name}")
        return folder

    def _value_of(self, variable):
        if "value" in variable:
            return variable["value"]
        where, key = re.fullmatch(r"metadata\.(\w+)\['(.*)'\]",
                                  variable["valueFrom"]["fieldRef"]["fieldPath"]).groups()
        return self.record["metadata"][where][key]

    def _run(self, container, image, volumes):
        variables = {each["name"]: self._value_of(each) for each in container.get("env", [])}
        mounts = [(source, inside, True) for inside, source in image.files.items()]
        mounts += [("/dev", "/dev", False), ("/sys", "/sys", False),
                   (self.folder / "hosts", "/etc/hosts", False)]
        mounts += [(volumes[each["name"]], each["mountPath"], each.get("readOnly", False))
                   for each in container["volumeMounts"]]
        spec = {"root": self.folder / f"root-of-{container['name']}", "mounts": mounts,
                "hostname": self.spec["hostname"],
                # A user namespace has no second user.
                "user": self.spec["securityContext"].get("runAsUser", image.user) if (
                    Path("/proc/self/uid_map").read_text().split()[2] != "1") else 0,
                "command": [expand(word, variables) for word in container["command"]],
                "env": {"PATH": "/usr/bin", "HOME": "/", "HOSTNAME": self.spec["hostname"],
                        "KUBERNETES_SERVICE_HOST": "10.96.0.1", **image.env, **variables}}
        holder = Path(f"/mnt/{self.host}.pid").read_text().strip()
        return Background("-t", holder, "-n", "-i", "-m", "unshare", "-m", "-u", "-p", "-f",
                          "--kill-child", PYTHON, "-S", PROGRAMS / "container.py",
                          json.dumps(spec, default=str), program="nsenter")


class Job:
    def __init__(self, name, images):
        self.name, self.images, self.pods = name, images, []

    def waiting_pods(self):
        pods = api(f"{CORE}/pods?labelSelector=job-name%3D{self.name}")["items"]
        return {int(pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"]): pod
                for pod in pods if "nodeName" not in pod["spec"]}

    def start_pod(self, index, host):
        """Runs the pod that the Job controller makes for that index."""
        pod = Pod(wait_until(lambda: self.waiting_pods().get(index), f"pod {index}"), host)
        self.pods.append(pod)
        pod.start(self.images)
        wait_until(lambda: pod.address in self._names().values() or
                   pod.main.process.poll() is not None, "the Service to list the pod")
        for each in self.pods:
            each.know_names(self._names())
        return pod

    def outcome(self):
        """The type and reason of the Job's last condition, once it has ended."""
        def ending():
            job = api(f"apis/batch/v1/namespaces/default/jobs/{self.name}")
            return [(each["type"], each["reason"]) for each in job["status"].get("conditions", [])
                    if each["type"] in ("Complete", "Failed")]
        return wait_until(ending, "the Job to end")[-1]

    def _names(self):
        """What the cluster's DNS would serve."""
        slices = api("apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
                     f"?labelSelector=kubernetes.io/service-name%3D{self.name}-convene")["items"]
        return {f"{endpoint['hostname']}.{self.name}-convene": endpoint["addresses"][0]
                for each in slices for endpoint in each["endpoints"] or []
                if endpoint["conditions"]["ready"]}
