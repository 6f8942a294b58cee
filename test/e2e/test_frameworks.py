"""Lightning, Accelerate and JAX, with nothing in the script that knows of convene."""
import re
import shlex
from pathlib import Path

import pytest

from harness import CONVENE, PEERS, PROGRAMS, execute, run, succeeds, wait_until

pytestmark = pytest.mark.peer("frameworks")
SCRIPTS = {"lightning": [PROGRAMS / "frameworks.py", "lightning"],
           "accelerate": [PROGRAMS / "frameworks.py", "accelerate"],
           "jax": [PROGRAMS / "jax_sum.py"]}


def over_ssh(*command):
    result = run("-H", "node2,node1", *command, timeout=300)
    return result.returncode, result.stdout + result.stderr


def in_sbatch(*command):
    line = shlex.join(map(str, [CONVENE, "run", *command]))
    # sbatch --wait would look ever more rarely, and add up to half a minute.
    succeeds(execute("sbatch", "-N2", "-o", "log", "--wrap", f"{line}; echo $? >new; mv new ended"))
    wait_until(Path("ended").exists, "the batch job", timeout=300)
    return int(Path("ended").read_text()), Path("log").read_text()


@pytest.mark.parametrize("launch", [over_ssh, pytest.param(in_sbatch, marks=pytest.mark.slurm)])
@pytest.mark.parametrize("framework", SCRIPTS)
def test_two_hosts_add_up(framework, launch):
    status, output = launch(PEERS / "frameworks/bin/python", *SCRIPTS[framework])
    assert status == 0, output
    assert sorted(re.findall(r"^\d+ \d+ \d+$", output, re.M)) == ["0 2 3", "1 2 3"], output
