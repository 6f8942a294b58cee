"""Batch jobs with GPUs, on a real Slurm whose hosts claim eight CPUs and four dummy GPUs each."""
import shlex
from pathlib import Path

import pytest

from harness import CONVENE, PATIENCE, TOP, in_cluster
from placing import MPIEXEC, by_rank, script

pytestmark = pytest.mark.slurm

PER_TASK = "-N2 --ntasks-per-node=4 --gpus-per-task=1"
# The options of sbatch, the GPUs that srun shows each task, and how many the job has on each host.
JOBS = {
    "-N2 -n4 --gres=gpu:3": ("0,1,2 0,1,2 0,1,2 0,1,2", [3, 3]),
    "-N2 -n2 --gpus-per-node=2": ("0,1 0,1", [2, 2]),
    "-N2 --gpus=8 --cpus-per-gpu=2 --ntasks-per-node=1": ("0,1,2,3 0,1,2,3", [4, 4]),
    "-N2 --gpus=8": ("0,1,2,3 0,1,2,3", [4, 4]),
    "-N2 -n2 --gpus=6": ("0,1,2,3 0,1", [4, 2]),
    PER_TASK: ("0 1 2 3 0 1 2 3", [4, 4]),
    "-N2 -n3 --gpus-per-task=2 -c2": ("0,1 2,3 0,1", [4, 2]),
    "-N2 --gpus=3 --ntasks-per-gpu=2": ("0 0 1 0 0 0", [2, 1]),
    "-N2 --ntasks-per-node=3 --gres=gpu:4 --gpu-bind=mask_gpu:0xc*2,1": ("2,3 2,3 0 " * 2, [4, 4]),
}
UNBOUND = "-N2 -n3 --gpus-per-task=2 --gpu-bind=none"
HETEROGENEOUS = "-w node0 -n2 --gpus-per-task=2 : -w node1 -n2 --gres=gpu:3"
SHOW = ("echo ${CONVENE_RANK-$SLURM_PROCID} $(hostname) $CUDA_VISIBLE_DEVICES "
        "$ROCR_VISIBLE_DEVICES $GPU_DEVICE_ORDINAL")
COMMANDS = {
    "srun": "srun",
    "plain": f"{CONVENE} run",
    "all": f"{CONVENE} run --ppn gpu --gpus-per-rank 1",
    "first": f"{CONVENE} run -N1 --ppn gpu",
    "last": f"{CONVENE} run -H node1 --ppn gpu",
}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """Runs every job on one new cluster. Gives each rank's words, for a job and a command."""
    top = tmp_path_factory.mktemp("gpus")
    jobs = {shape: COMMANDS for shape in JOBS}
    jobs[UNBOUND] = {"plain": COMMANDS["plain"],
                     "own": f"{CONVENE} run -x CUDA_VISIBLE_DEVICES=1 --ppn gpu"}
    jobs[PER_TASK] = {**COMMANDS, "mpiexec": f"CUDA_VISIBLE_DEVICES=2,3 {MPIEXEC}"}
    jobs[HETEROGENEOUS] = {"srun": "srun --het-group=0,1", "plain": COMMANDS["plain"]}
    lines = ["mkfifo ended"]
    for number, (shape, commands) in enumerate(jobs.items()):
        steps = [f"{command} sh -c {shlex.quote(SHOW)} >{number}.{name} 2>&1"
                 for name, command in commands.items()]
        job = script(top / f"job{number}", "\n".join([*steps, "echo >ended"]))
        # The backfill scheduler, which alone starts a heterogeneous job, runs every second.
        lines.append(f"sbatch --quiet {shlex.join(shape.split())} {job} && read _ <ended || exit")
    result = in_cluster(2, TOP / "contrib/with-slurm", script(top / "driver", "\n".join(lines)),
                        cwd=top, timeout=3 * PATIENCE, env={
                            "TESTNET_GPUS": "1",
                            "SLURM_EXTRA_CONF": "SchedulerParameters=batch_sched_delay=0,"
                                                "bf_interval=1,sched_min_interval=0"})
    assert result.returncode == 0, result.stderr

    def words(shape, name):
        output = Path(top, f"{list(jobs).index(shape)}.{name}").read_text()
        assert "convene:" not in output and "srun:" not in output, output
        return [line.split() for line in by_rank(output)]
    return words


@pytest.mark.parametrize("shape", JOBS)
def test_ranks_see_the_gpus_that_they_would_under_srun(seen, shape):
    assert seen(shape, "plain") == seen(shape, "srun")
    assert [rank[1] for rank in seen(shape, "plain")] == JOBS[shape][0].split()


@pytest.mark.parametrize("shape", JOBS)
def test_all_of_the_jobs_gpus_are_divided_on_any_of_its_hosts(seen, shape):
    counts = JOBS[shape][1]
    assert [rank[:2] for rank in seen(shape, "all")] == [
        [f"node{host}", str(gpu)] for host, count in enumerate(counts) for gpu in range(count)]
    for host, name in enumerate(["first", "last"]):
        gpus = ",".join(map(str, range(counts[host])))
        assert [rank[:2] for rank in seen(shape, name)] == [[f"node{host}", gpus]] * counts[host]


def test_gpu_bind_none_shows_each_rank_all_of_its_hosts_gpus(seen):
    # This is what srun's manual promises. In Slurm 22.05, srun itself shows these tasks no GPU.
    assert [rank[1] for rank in seen(UNBOUND, "plain")] == ["0,1,2,3", "0,1,2,3", "0,1"]


def test_a_list_given_to_convene_wins_over_slurms(seen):
    assert [rank[:2] for rank in seen(UNBOUND, "own")] == [["node0", "1"], ["node1", "1"]]


def test_mpiexecs_ranks_share_the_hosts_gpus_or_those_that_the_script_chose(seen):
    assert [rank[1] for rank in seen(PER_TASK, "mpiexec")] == 4 * ["2,3"] + 4 * ["0,1,2,3"]


def test_each_component_of_a_heterogeneous_job_has_its_own_rule(seen):
    assert seen(HETEROGENEOUS, "plain") == seen(HETEROGENEOUS, "srun")
    assert [rank[1] for rank in seen(HETEROGENEOUS, "plain")] == ["0,1", "2,3", "0,1,2", "0,1,2"]
