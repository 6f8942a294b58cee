"""Jobs that run side by side on a host, and the CPUs and GPUs that they get."""
import contextlib

import pytest

from harness import Background, build_native, convene, run, succeeds
from placing import gpu_server, script

GPUS = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES"]


@contextlib.contextmanager
def running(*options, env):
    job = Background("run", "--name", "first", *options, "sh", "-c", "echo started; exec sleep 60",
                     env=env)
    try:
        job.await_output("started")
        yield
    finally:
        convene("kill", "first")
        job.wait()


def sweep(resource, *options, env):
    """Runs an array whose jobs fail if another has their `resource`. Gives all that were used."""
    job = script("job", f'set -e; own={resource}; mkdir "$own"; sleep 0.1; rmdir "$own"; echo $own')
    result = run("--array", "1-12", *options, job, env=env)
    assert result.returncode == 0, result.stderr
    used = [line.split()[-1] for line in result.stdout.splitlines()]
    assert len(used) == 12
    return set(used)


def test_separate_runs_prefer_different_gpus_and_share_when_they_must():
    server = gpu_server([0, 0, 1])
    with running("--gpus-per-rank", 2, env=server):
        assert succeeds(run("--gpus-per-rank", 1, *GPUS, env=server)) == "2\n"
        assert succeeds(run("--gpus-per-rank", 2, *GPUS, env=server)) == "0,2\n"
        other_list = {**server, "CUDA_VISIBLE_DEVICES": "1,2"}
        assert succeeds(run("--gpus-per-rank", 1, *GPUS, env=other_list)) == "2\n"
    assert succeeds(run("--gpus-per-rank", 1, *GPUS, env=server)) == "0\n"


def test_a_rank_for_each_gpu_claims_them_all():
    server = gpu_server([0, 0, 1])
    with running("--ppn", "gpu", env={**server, "CUDA_VISIBLE_DEVICES": "0,1"}):
        assert succeeds(run("--gpus-per-rank", 1, *GPUS, env=server)) == "2\n"


def test_the_jobs_of_an_array_never_share_a_gpu():
    used = sweep("$(hostname).$CUDA_VISIBLE_DEVICES", "-H", "node0:8,node1:8", "--gpus-per-rank", 1,
                 env=gpu_server([0, 0, 1, 1]))
    assert used <= {f"node{host}.{gpu}" for host in "01" for gpu in "0123"} and len(used) > 2


@pytest.mark.parametrize("options, places", [("--bind-to core", {"HT0-1", "HT2-3"}),
                                             ("--cpus-per-rank 1", {"HT0", "HT1", "HT2", "HT3"}),
                                             ("--cpu-map 1", {"HT1"})])
def test_the_jobs_of_an_array_wait_for_cpus_of_their_own(options, places):
    threads = f"$({build_native('peer_cpus.c')} locality | grep -o 'HT[0-9-]*')"
    used = sweep(threads, "-H", "node0:8", *options.split(),
                 env={"HWLOC_SYNTHETIC": "package:1 core:2 pu:2"})
    assert used <= places and len(used) >= min(len(places), 2)


def test_jobs_that_wait_for_cpus_can_be_ended():
    job = Background("run", "--array", "1-3", "-H", "node0:3", "--cpu-map", "core:0", "sh", "-c",
                     "echo started; exec sleep 60")
    job.await_output("started")
    job.process.terminate()
    assert job.wait() != 0 and job.stdout.count("started") == 1
