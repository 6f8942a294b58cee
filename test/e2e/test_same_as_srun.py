"""Batch jobs of many shapes, in each of which srun and `convene run` start the same program."""
import shlex
from pathlib import Path

import pytest

from differences import SRUN, collect, require_listed
from harness import CONVENE, PATIENCE, TOP, build, in_cluster
from placing import script

pytestmark = pytest.mark.slurm

# The options of sbatch, of srun, and of `convene run`.
LINES = [
    ("-N2 --ntasks-per-node=2", "", ""),
    ("-N2 --ntasks-per-node=2", "-n 2 -N 1", "-n 2 -N 1"),
    ("-N2 --ntasks-per-node=2", "-m cyclic", "--map-by node"),
    ("-N2 --ntasks-per-node=2", "--ntasks-per-node 1 -n 2", "--ppn 1"),
    ("-N2 --ntasks-per-node=2", "-D /usr --export ALL,A=1", "--wdir /usr -x A=1"),
    ("-N2 --ntasks-per-node=2", "-x node0 -N 1 -n 2", "--exclude node0"),
    ("-N2 --ntasks-per-node=2 -m cyclic", "", ""),
    ("-N2 -n3", "", ""),
    ("-N2 --ntasks-per-node=2 -c3", "-c3", ""),
    ("-N2 --ntasks-per-node=4 --gres=gpu:4", "", ""),
    ("-N2 --ntasks-per-node=2 --gpus-per-task=2", "", ""),
    ("-N1 --gpus=2 --ntasks-per-gpu=2", "", ""),
]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Runs every line on one new cluster with GPUs. Gives the folder that has the reports."""
    top = tmp_path_factory.mktemp("srun")
    steps = {}
    for number, (shape, theirs, ours) in enumerate(LINES):
        for name, command in (("srun", f"srun {theirs}"), ("convene", f"{CONVENE} run {ours}")):
            (folder := top / f"{number}.{name}").mkdir()
            steps.setdefault(shape, []).append(
                f"{command} {build('rank_report.c')} {folder} 'two words' -n")
    driver = ["mkfifo ended"]
    for number, (shape, commands) in enumerate(steps.items()):
        job = script(top / f"job{number}", "\n".join([*commands, "echo >ended"]))
        driver.append(f"sbatch --quiet -o log{number} {shlex.join(shape.split())} {job} && "
                      "read _ <ended || exit")
    result = in_cluster(2, TOP / "contrib/with-slurm", script(top / "driver", "\n".join(driver)),
                        cwd=top, timeout=3 * PATIENCE, env={
                            "TESTNET_GPUS": "1", "SLURM_EXTRA_CONF":
                            "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0"})
    assert result.returncode == 0, result.stderr
    assert not "".join(map(Path.read_text, top.glob("log*")))
    return top


@pytest.mark.parametrize("line", LINES, ids=lambda line: f"{line[0]}: {line[1]}")
def test_srun(reports, line):
    number = LINES.index(line)
    theirs, ours = (collect(reports / f"{number}.{name}") for name in ("srun", "convene"))
    require_listed(SRUN, f"{line[0]} {line[1]}", theirs, ours, {})
