"""Runs one command line under its own launcher and under convene, and compares the ranks.

In a line, NAME=VALUE words come first, and APP stands for the program; it is the last word unless
it is placed. Hosts have the made-up hardware TWO_SOCKETS, unless the line starts with REAL.
docs/reference/migrating.md lists the differences that may be found.
"""
import contextlib
import fnmatch
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import PATIENCE, PEERS, TOP, build, execute, wait_until
from placing import MPIEXEC, TWO_SOCKETS, script

FILES = {
    "plain": "node1\nnode2\n",
    "turns": "node1\nnode2\nnode1\nnode2\n",
    "pbs": "node1\nnode1\nnode2\nnode2\n",
    "slots": "node1 slots=3\nnode2 slots=3 max_slots=4  # a comment\n",
    "counts": "node1:2\nnode2:1\n",
    "ranks": "rank 0=node2 slot=1:0-1\nrank 1=node1 slot=2\nrank 2=node2 slot=0:1\n",
    "programs": "-n 1 APP first\n-n 2 APP second\n",
}
RANK_VARIABLES = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "RANK"]
GPU_VARIABLES = ["CUDA_VISIBLE_DEVICES"]
# The test's own means, and what a shell sets for itself.
IGNORED = ["HWLOC_SYNTHETIC", "HWLOC_THISSYSTEM", "LD_PRELOAD", "MADE_UP_CPUS", "_", "SHLVL",
           "OLDPWD"]


@dataclass(frozen=True)
class Launcher:
    name: str  # as docs/reference/migrating.md has it
    program: str
    peer: str = ""
    may_hang: bool = False  # after very short ranks have ended
    page: str = "migrating.md"  # it lists the differences

    @property
    def directory(self):
        return PEERS / self.peer / "bin" if self.peer else Path("/usr/bin")

    @property
    def path(self):
        return str(self.directory / self.program)


OPEN_MPI_4 = Launcher("Open MPI 4", "mpirun.openmpi")
OPEN_MPI_5 = Launcher("Open MPI 5", "mpirun", "openmpi5", may_hang=True)
HYDRA_4 = Launcher("Hydra", "mpiexec.mpich")
HYDRA_5 = Launcher("Hydra", "mpiexec", "mpich5")
INTEL = Launcher("Intel MPI", "mpiexec.hydra", "impi")
SRUN = Launcher("srun", "srun")
TORCHRUN = Launcher("torchrun", "torchrun", "torch", page="torchrun.md")


def probe():
    return [build("rank_report.c"), str(Path("reports").resolve())]


def start_afresh():
    for name in ("reports", "cpus"):
        shutil.rmtree(name, ignore_errors=True)
        os.mkdir(name)


def collect(folder="reports"):
    """What each rank has saved, in the order of the ranks, by the names that the docs use."""
    ranks = {}
    for report in Path(folder).iterdir():
        host, cpus, directory, *rest = report.read_text().split("\0")[:-1]
        end = rest.index("")
        variables = dict(entry.split("=", 1) for entry in rest[end + 1:])
        rank = next(int(variables[name]) for name in RANK_VARIABLES if name in variables)
        assert rank not in ranks, f"two processes are rank {rank}"
        ranks[rank] = {
            "hosts": host, "CPUs": [int(cpu) for cpu in cpus.split()], "directory": directory,
            "GPUs": [variables.pop(name, None) for name in GPU_VARIABLES], "arguments": rest[:end],
            "variables": {name: value for name, value in variables.items() if name not in IGNORED}}
    return [ranks[rank] for rank in range(len(ranks))]


def names_in(text):
    return re.findall(r"`([^`]+)`", text)


def listed_differences(launcher, line):
    """The cell "What" of each row of the docs' tables that holds for this line."""
    text = (TOP / "docs/reference" / launcher.page).read_text().partition("\n## What differs")[2]
    rows = [[cell.strip() for cell in row.split("|")[1:-1]]
            for row in text.splitlines() if row.startswith("| ")]
    assert rows

    def holds(where):
        if where.startswith("Only "):
            return set(re.findall(r"-[-a-z]+|\w+=", line.partition("APP")[0])) <= {*names_in(where)}
        return where == "Any" or any(words in line for words in names_in(where))

    return [what for whose, where, what, _ in rows if holds(where)
            if whose == "All" or any(launcher.name.startswith(name) for name in whose.split(", "))]


def documented_variables():
    """What convene sets for every rank, whichever launcher the line is for."""
    rows = re.findall(r"^\|.*", (TOP / "docs/reference/variables.md").read_text(), re.MULTILINE)
    return [name for name in names_in("\n".join(rows))
            if re.fullmatch(r"[A-Z]\w+\*?", name) and name != "OMP_NUM_THREADS"]


def unlisted_differences(launcher, line, theirs, ours, inherited):
    listed = listed_differences(launcher, line)
    patterns = [name for what in listed for name in names_in(what)]
    additions = documented_variables()

    def matches(name, some):
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in some)

    found = {}
    for aspect in ("hosts", "CPUs", "GPUs", "directory", "arguments"):
        both = [[rank[aspect] for rank in ranks] for ranks in (theirs, ours)]
        if both[0] != both[1] and not any(aspect in what.split(", ") for what in listed):
            found[aspect] = both
    if [rank["hosts"] for rank in theirs] != [rank["hosts"] for rank in ours]:
        return found
    for rank, (their, our) in enumerate(zip(theirs, ours)):
        for name in their["variables"].keys() | our["variables"].keys():
            wanted, got = their["variables"].get(name), our["variables"].get(name)
            if wanted == got or matches(name, patterns):
                continue
            if wanted is None and "additions" in listed and matches(name, additions):
                continue
            is_forwarded = got is not None and got == inherited.get(name)
            if is_forwarded and our["hosts"] != "node0" and "forwarding" in listed:
                continue
            found.setdefault(name, (f"rank {rank}", wanted, got))
    return found


def require_listed(launcher, line, theirs, ours, inherited):
    assert theirs and ours
    found = unlisted_differences(launcher, line, theirs, ours, inherited)
    assert not found, "\n".join(f"{name}: {both}" for name, both in sorted(found.items()))


def pretend(environment):
    """Lets another launcher, and its daemons, bind ranks to made-up hardware."""
    variables = {**TWO_SOCKETS, "HWLOC_THISSYSTEM": "1", "MADE_UP_CPUS": os.path.abspath("cpus"),
                 "LD_PRELOAD": build("made_up_cpus.c", "-shared", "-fPIC")}
    exports = shlex.join(["export", *map("=".join, variables.items())])
    script("bin/ssh", f"""while [ "${{1#node}}" = "$1" ]; do shift; done
        host=$1; shift; exec {shutil.which("ssh")} "$host" "{exports};" "$@" """)
    return {**environment, **variables}


def run_theirs(launcher, words, environment, ranks):
    # Input stays open: Hydra dies of SIGPIPE if it passes the end of input to ranks that are gone.
    with open("log", "w") as log:
        process = subprocess.Popen([launcher.path, *words], env=environment, stdout=log, stderr=log,
                                   stdin=subprocess.PIPE)
    try:
        if launcher.may_hang:
            wait_until(lambda: process.poll() is not None or len(os.listdir("reports")) >= ranks)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            assert not process.poll(), Path("log").read_text()
        else:
            assert process.wait(PATIENCE) == 0, Path("log").read_text()
    finally:
        process.terminate()
        process.wait(PATIENCE)
        process.stdin.close()
    return collect()


def compare(launcher, line, program=None):
    """Fails if `line` gives a rank anything else under convene-mpiexec than under `launcher`."""
    command = [program or probe()[0], probe()[1]]
    for name, text in FILES.items():
        Path(name).write_text(text.replace("APP", " ".join(command)))
    os.mkdir("bin")
    words = shlex.split(line if "APP" in line or "programs" in line else f"{line} APP")
    is_real = words[0] == "REAL"
    # The launcher is on PATH, as after `module load`.
    environment = {"PATH": f"{os.getcwd()}/bin:/mnt/bin:{launcher.directory}:/usr/bin:/bin",
                   "HOME": os.environ["HOME"], "PWD": os.getcwd(), "INHERITED": "yes",
                   "XDG_STATE_HOME": os.environ["XDG_STATE_HOME"],
                   "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    words = words[is_real:]
    while re.match(r"\w+=", words[0]):
        environment.update([words.pop(0).split("=", 1)])
    words = [part for word in words for part in (command if word == "APP" else [word])]

    def convene_mpiexec(*more):
        hardware = {} if is_real else TWO_SOCKETS
        result = execute("env", "-i", *map("=".join, {**environment, **hardware}.items()),
                         MPIEXEC, *more, *words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    start_afresh()
    convene_mpiexec()
    ours = collect()
    if not is_real:  # convene does not bind to made-up hardware, but shows what it would do
        for rank, plan in zip(ours, json.loads(convene_mpiexec("--dry-run", "--json"))["ranks"]):
            rank["CPUs"] = plan["cpus"] or list(range(16))
    start_afresh()
    their_environment = environment if is_real else pretend(environment)
    theirs = run_theirs(launcher, words, their_environment, len(ours))
    require_listed(launcher, line, theirs, ours, environment)
