"""Lines for torchrun, under it and under convene-torchrun. Each costs an import of PyTorch."""
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from differences import TORCHRUN, collect, probe, require_listed, start_afresh
from harness import PREFIX, Background

pytestmark = pytest.mark.peer("torch")
# It becomes the probe, and tells which Python ran it.
SCRIPT = """import os, sys
os.execv(sys.argv[1], [*sys.argv[1:], os.path.realpath(sys.executable), *sys.orig_argv[1:3]])"""


def run_copies(program, lines, environment):
    """Runs one line on each host, and gives the ranks and what the first host showed."""
    start_afresh()
    copies = []
    for index, line in enumerate(lines):
        words = shlex.split(line.replace("APP", shlex.join(probe())))
        holder = Path(f"/mnt/node{index}.pid").read_text().strip()
        copies.append(Background("-t", holder, "-n", "-u", "-i", "-m", f"--wdns={os.getcwd()}",
                                 "env", "-i", *map("=".join, environment.items()), program, *words,
                                 program="nsenter"))
    assert not any([copy.wait() for copy in copies]), [copy.stderr for copy in copies]
    return collect(), copies[0]


def compare(*lines, **variables):
    Path("script.py").write_text(SCRIPT)
    Path("secret").write_text(os.urandom(32).hex())
    Path("secret").chmod(0o600)
    # Another Python comes first on PATH.
    environment = {"PATH": f"/usr/bin:{TORCHRUN.directory}", "HOME": os.getcwd(),
                   "TMPDIR": os.getcwd(), "PWD": os.getcwd(),
                   "CONVENE_SECRET_FILE": "secret", "LANG": "C.UTF-8", **variables}
    sides = []
    for program in (TORCHRUN.path, PREFIX / "bin/convene-torchrun"):
        shutil.rmtree("logs", ignore_errors=True)
        ranks, first = run_copies(program, lines, environment)
        files = {re.sub(r"_\w{6,8}/", "/", str(path), count=1): path.read_text()
                 for path in Path("logs").rglob("*.log") if path.stat().st_size}
        shown = sorted(re.findall(r".*said.*", first.stdout + first.stderr))
        sides.append((ranks, files, shown))
    theirs, ours = sides
    require_listed(TORCHRUN, " ".join(lines), theirs[0], ours[0], environment)
    assert theirs[1:] == ours[1:]
    return ours


def test_one_host_with_variables_and_short_flags():
    ranks, _, _ = compare("--nnode=1 --nproc_per 3 --master_port 29611 --rdzv_id exp "
                          "--max_restarts 2 --monitor-interval 1 -m script APP --nnodes 'a b'",
                          PET_ROLE="trainer", PET_NPROC_PER_NODE="1", PET_NO_PYTHON="0",
                          MASTER_PORT="1", MASTER_ADDR="elsewhere")
    assert len(ranks) == 3 and ranks[0]["variables"]["MASTER_PORT"] == "29611"


def test_files_and_prefixes():
    _, files, shown = compare(
        "--rdzv-id exp --rdzv-backend c10d --rdzv-endpoint localhost:0 "
        "--nproc-per-node 4 --log-dir logs -r 0:1,1:2 -t 0:2,2:3,3:1 --no-python "
        "--local-ranks-filter 0,1,2 --log-line-prefix-template '%r$$ $rank/${local_rank} $ranks:' "
        "sh -c 'echo said $RANK; echo said error $RANK >&2; exec APP'", OMP_NUM_THREADS="3")
    assert len(files) == 6 and len(shown) == 4


def test_a_copy_on_each_host():
    line = ("--nnodes 2 --master_addr node0 --master_port 29500 --node_rank {} "
            "--nproc_per_node {} script.py APP")
    ranks, _, _ = compare(line.format(0, 1), line.format(1, 2), MASTER_PORT="29500")
    assert [rank["hosts"] for rank in ranks] == ["node0", "node1", "node1"]
    [port] = {rank["variables"]["MASTER_PORT"] for rank in ranks}
    assert port != "29500"
