"""`convene kubernetes`, against a real API server and Job controller. kubelet.py runs the pods."""
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

import mpis
from harness import (PEERS, PREFIX, PROGRAMS, TOP, Background, build, convene, execute,
                     succeeds)
from kubelet import Image, Job, api
from placing import refusal

needs_cluster = pytest.mark.peer("kubernetes")
C_LIBRARY = {f"/lib/{path.parent.name}/{path.name}": path
             for name in ("c", "m", "dl", "rt", "util", "pthread", "resolv")
             for path in Path("/usr/lib").glob(f"*-linux-gnu/lib{name}.so.[0-9]")}
C_LIBRARY |= {str(path): path for path in Path("/").glob("lib*/ld-linux-*")}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A control plane. Gives the init image, as contrib/Containerfile would make it."""
    servers = Background("sh", "-c", "echo up; cat", program=TOP / "contrib/with-kubernetes",
                         stdin=subprocess.PIPE)
    root = tmp_path_factory.mktemp("init-image")
    succeeds(execute(TOP / "contrib/bundle", PREFIX, root))
    servers.await_output("up\n")
    yield Image({"/.convene": root / ".convene"}, user=65532)
    servers.process.stdin.close()
    servers.wait()


def manifests(*words, **options):
    return succeeds(convene("kubernetes", "--image", "app:1", *words, **options))


@pytest.fixture
def apply(cluster):
    jobs = []

    def apply(image, *words, **options):
        made = succeeds(execute("kubectl", "apply", "-f", "-",
                                input=manifests("--init-image", "init:1", *words, **options)))
        [name] = re.findall(
            r"\Asecret/(\S+)-convene created\nservice/\1-convene created\njob.batch/\1 cr", made)
        jobs.append(Job(name, {"app:1": image, "init:1": cluster}))
        return jobs[-1]

    yield apply
    for pod in (pod for job in jobs for pod in job.pods if pod.main):
        pod.main.process.kill()
        pod.main.wait()


def image_of(*paths, **more):
    """Has these and the C library, but no shell, libpmix, hwloc or name service."""
    return Image({**C_LIBRARY, **{str(path): path for path in paths}}, **more)


def run_pods(job, count):
    """Starts them with the leader last, and gives its output."""
    pods = [job.start_pod(index, f"node{index}") for index in reversed(range(count))]
    assert [pod.finish() for pod in pods] == count * [0], [pod.main.stderr for pod in pods]
    return pods[-1].main.stdout


@needs_cluster
@pytest.mark.parametrize("mpi", mpis.params(mpis.MPICH5, mpis.OPENMPI5))
def test_an_mpi_job_runs_in_an_image_that_has_only_its_mpi(apply, mpi):
    program = mpi.build("mpi_hello.c")
    job = apply(image_of(program, mpi.home), "-N", 2, "--ppn", 2, program)
    assert sorted(run_pods(job, 2).splitlines()) == [
        f"rank {rank} of 4 on {job.name}-{rank // 2} with 2 local, program 0" for rank in range(4)]
    assert job.outcome()[0] == "Complete" and not job.pods[-1].main.stderr


@needs_cluster
def test_arguments_stay_text_in_an_image_without_root_or_a_c_library(apply):
    words = ["$(JOB_COMPLETION_INDEX)", "$$", "a$", "", "no", "1e3", "\"'\\n", "x\n---\nkind: Pod",
             "{name}", "# é\U0001f600\u2028\x85\x7f\x1b", "--image"]
    program = build("rank_report.c", "-static")
    job = apply(Image({"/app": program}, user=4321), "-N", 1, "--ppn", 1, "--bind-to", "hwthread",
                "--mount", "reports:/data", "-x", "FROM_HERE", "--wdir", "/data", "--name",
                55 * "n", "/app", "/data", *words, env={"FROM_HERE": "$(HOME)"})
    run_pods(job, 1)
    fields = next(Path("reports").iterdir()).read_text().split("\0")
    assert len(fields[1].split()) == 1 and fields[2:3 + len(words)] == ["/data", *words]
    assert "FROM_HERE=$(HOME)" in fields


@needs_cluster
def test_a_job_that_fails_is_not_started_again(apply):
    job = apply(image_of("/bin/false"), "-N", 2, "--ppn", 1, "--max-restarts", 3, "/bin/false")
    leader, other = job.start_pod(0, "node0"), job.start_pod(1, "node1")
    assert leader.finish() == 1 and leader.main.stderr.count("starting the job again") == 3
    other.main.await_output("so that Kubernetes keeps the log of pod 0")
    other.delete(signal.SIGKILL)
    assert job.outcome() == ("Failed", "PodFailurePolicy") and not job.waiting_pods()


@needs_cluster
def test_without_restarts_a_deleted_pod_fails_the_job(apply):
    job = apply(image_of("/bin/sh", "/bin/sleep"), "-N", 2, "--ppn", 1,
                "/bin/sh", "-c", "echo up; exec /bin/sleep 600")
    leader, other = job.start_pod(0, "node0"), job.start_pod(1, "node1")
    leader.main.await_output("up", 2)
    assert "2 ranks" in succeeds(leader.execute("/.convene/bin/convene", "why"))
    assert other.delete() != 0 and leader.finish() != 0
    assert job.outcome()[0] == "Failed" and not job.waiting_pods()


@needs_cluster
@pytest.mark.peer("torch")
def test_training_goes_on_when_a_pod_is_replaced(apply):
    """It takes ten seconds for the Job controller to replace a pod."""
    image = image_of(PEERS / "torch", PROGRAMS, "/bin/sh", env={"PATH": str(PEERS / "torch/bin")})
    pause_at_first = f"exec python {PROGRAMS}/train.py 4 $((600 - 600 * CONVENE_ATTEMPT))"
    job = apply(image, "-N", 2, "--ppn", 1, "--max-restarts", 1, "--mount", "state:/state",
                "--wdir", "/state", "/bin/sh", "-c", pause_at_first)
    leader, first = job.start_pod(0, "node0"), job.start_pod(1, "node1")
    leader.main.await_output("step 0\n")
    assert first.delete() != 0
    second = job.start_pod(1, "node2")
    assert (leader.finish(), second.finish()) == (0, 0), leader.main.stderr
    steps = [int(step) for step in re.findall(r"^step (\d+)", leader.main.stdout, re.M)]
    assert steps == [0, 1, 2, 3] and "weights" in leader.main.stdout
    assert "restart 1 of 1" in leader.main.stderr and job.outcome()[0] == "Complete"


@needs_cluster
def test_the_options_reach_a_pod_that_a_restricted_namespace_admits(cluster):
    api("api/v1/namespaces", "POST", {"metadata": {"name": "strict", "labels": {
        f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}}})

    def try_out(*more):
        text = manifests("-N", 3, "--namespace", "strict", "--gpus", 8, "--cpus", 1.5, "--memory",
                         "2Gi", "--resource", "rdma/hca=1", "--shm-size", "1Gi", "--pull-secret",
                         "key", "--mount", "data:/a", "--mount", "data:/b", "--grace", 100, *more,
                         "app", env={"CONVENE_INIT_IMAGE": "site/convene"})
        return execute("kubectl", "create", "--dry-run=server", "-o", "jsonpath={.spec.template}",
                       "-f", "-", input=text)

    assert "would violate PodSecurity" in try_out().stderr
    pod = json.loads(succeeds(try_out("--user", 1000)))["spec"]
    assert pod["containers"][0]["resources"]["limits"] == {
        "cpu": "1500m", "memory": "2Gi", "nvidia.com/gpu": "8", "rdma/hca": "1"}
    assert [(each["image"], len(each["resources"]["limits"]))
            for each in pod["initContainers"]] == [("site/convene", 2), ("app:1", 2)]
    assert pod["volumes"][-2:] == [
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
        {"name": "claim-0", "persistentVolumeClaim": {"claimName": "data"}}]
    assert (pod["automountServiceAccountToken"], pod["terminationGracePeriodSeconds"],
            pod["imagePullSecrets"]) == (False, 110, [{"name": "key"}])


def test_each_job_has_a_new_name_and_secret():
    words = ("--init-image", "i", "-N", 1, "python", "src/Train_model.py")
    first, second = (re.findall(r'name: "(train-model-\w+)-convene"\n.*?secret: "(\w{64})"',
                                manifests(*words), re.S)[0]
                     for _ in range(2))
    assert first[0] != second[0] and first[1] != second[1]


def test_a_bare_variable_is_filled_in_for_every_program():
    printed = manifests("--init-image", "i", "-N", 1, "-x", "A", "one", ":", "-x", "B", "two",
                        env={"A": "1", "B": "2"})
    assert '"-x", "A=1", "--", "one", ":", "-x", "B=2", "--", "two"]' in printed


def test_the_default_init_image_and_a_second_launcher_get_a_warning():
    result = convene("kubernetes", "--image", "a", "-N", 2, "torchrun", "a.py")
    assert result.returncode == 0 and "which no registry has" in result.stderr
    assert "its own torchrun" in result.stderr


@pytest.mark.quick
def test_a_mistake_is_named():
    assert "--image must" in refusal(convene("kubernetes", "-N", 2, "app"))
    assert "-N must" in refusal(convene("kubernetes", "--image", "a", "app"))
    for words, says in [
            ("", "no program"), ("app :", "no program"), ("--name My_job app", "will not do"),
            ("--name 7up app", "letter first"), (f"--name {'n' * 56} app", "at most 55"),
            ("--namespace a.b app", "--namespace needs"), ("--image a\"b app", "needs an image"),
            ("--memory 512m app", "needs a unit"), ("--cpus many app", "needs an amount"),
            ("--resource gpu=1 app", "such as amd.com/gpu"), ("--mount data app", "absolute path"),
            ("--mount a:/dev/shm app", "something else is mounted"), ("--ppn gpu app", "--gpus N"),
            ("--user 0 app", "from 1 to"), ("-H a,b app", "Kubernetes chooses the hosts"),
            ("app : --detach app", "--detach has no place"), ("--timeout soon app", "seconds"),
            ("--bind-to cores app", "did you mean core?"), ("app \udcff", "only UTF-8")]:
        assert says in refusal(convene("kubernetes", "--image", "a", "-N", 2, *words.split()))
