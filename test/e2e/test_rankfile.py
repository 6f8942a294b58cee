"""Rankfiles and the other ways to name a rank's CPUs outright."""
import os
from pathlib import Path

import pytest

from harness import PYTHON, execute, run, succeeds
from placing import TWO_SOCKETS, by_rank, planned, refusal

CPUS = sorted(os.sched_getaffinity(0))
PLACE = [PYTHON, "-Sc", "import os; print(os.getenv('OMPI_COMM_WORLD_RANK', os.getenv('PMI_RANK')),"
                        " os.uname().nodename, *sorted(os.sched_getaffinity(0)))"]
CLEAN = "rank 0=node1 slot=1:0-1\nrank 1=node2 slot=0,2\nrank 2=node1 slot=0:3;1:3\n"


def rankfile(contents):
    Path("ranks").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return ["--rankfile", "ranks"]


@pytest.mark.parametrize("contents, hosts", [
    (CLEAN, []),
    (CLEAN.replace("\n", "\r\n").encode("utf-16"), []),
    ("# mine\n\nrank 2 = node1\tslot = 0:3, 1:3 # last\nrank 0=node1 slot=4-5\n"
     "rank 1=node2 slot=0:0,2", []),
    (CLEAN.replace("node1", "+n1").replace("node2", "+n0"), ["-H", "node2,node1"]),
], ids=["clean", "windows", "typed", "relative"])
def test_a_rankfile_gives_each_rank_its_host_and_cores(contents, hosts):
    options = [*hosts, *rankfile(contents)]
    assert planned("host", *options, env=TWO_SOCKETS) == ["node1", "node2", "node1"]
    assert planned("cpus", *options, env=TWO_SOCKETS) == [[8, 9, 10, 11], [0, 1, 4, 5],
                                                          [6, 7, 14, 15]]


def test_ranks_really_run_where_open_mpi_puts_them():
    last = int(succeeds(execute("hwloc-calc", "--number-of", "core", "all"))) - 1
    options = rankfile(f"rank 0=node1 slot={last}\nrank 1=node0 slot=0\nrank 2=node1 slot=0\n")
    theirs = execute("mpirun.openmpi", "--allow-run-as-root", "-H", "node0:2,node1:2", "-n", 3,
                     *options, *PLACE)
    ours = by_rank(succeeds(run(*options, *PLACE)))
    assert ours == by_rank(theirs.stdout), theirs.stderr
    assert [line.split()[0] for line in ours] == ["node1", "node0", "node1"]


def test_a_job_may_use_the_first_ranks_of_a_file():
    assert planned("host", "-n", 2, *rankfile(CLEAN), env=TWO_SOCKETS) == ["node1", "node2"]


@pytest.mark.parametrize("contents, options, complaint", [
    ("", [], "places no rank"),
    ("rank 0=node1 slot=0\nnode2 slots=2", [], "ranks:2: a line must read like"),
    ("rank 0=node1 slot=0\nrank 0=node1 slot=1", [], "ranks:2: rank 0 is placed twice"),
    ("rank 0=node1 slot=0 1", [], "a comma must stand between"),
    ("rank 0=node1 slot=a", [], "'a' is not a list of numbers"),
    ("rank 1=node1 slot=0", [], "does not place rank 0"),
    (CLEAN, ["-n", 4], "does not place rank 3"),
    (CLEAN, ["-H", "node1"], "rank 1: node2 is not one of the job's hosts"),
    (CLEAN, ["--exclude", "node2"], "rank 1: node2 is excluded"),
    (CLEAN, ["--bind-to", "core"], "cannot go with --bind-to"),
    ("rank 0=+n1 slot=0", [], "'+n1' is not among the job's 1 host"),
    ("rank 0=node[1-2] slot=0", [], "not the name of one host"),
    ("rank 0=node1 slot=1:4", [], "node1: cannot bind to 'package:1.core:4': the host has 2 pack"),
])
def test_a_bad_rankfile_is_refused_with_the_cause(contents, options, complaint):
    assert complaint in refusal(run(*rankfile(contents), *options, "true", env=TWO_SOCKETS))


def test_a_map_and_a_set_really_bind():
    first, last = CPUS[0], CPUS[-1]
    assert by_rank(succeeds(run("-n", 3, "--cpu-map", f"{last}/{first}", *PLACE))) == [
        f"node0 {cpu}" for cpu in (last, first, last)]
    assert by_rank(succeeds(run("-n", 2, "--cpu-set", last, *PLACE))) == [f"node0 {last}"] * 2


@pytest.mark.parametrize("options, complaint", [
    ("--cpu-set 15-16", "cannot bind to '15-16'"),
    ("--cpu-set 0-4000000000", "cannot bind to '0-4000000000'"),
    ("--cpu-set socket:0", "'socket' is not a part"),
    ("--cpu-set 0-3 --cpu-map 4", "cannot bind to '4'"),
    ("--cpu-set 0-3 --bind-to core -n 3", "cannot give 3 ranks 1 core each"),
    ("--cpu-map 0//1", "each entry of --cpu-map needs CPUs"),
    ("--cpu-map 0;1", "'0;1' names no CPUs"),
    ("--membind", "--membind needs ranks that are bound"),
    ("--rank-by core", "needs ranks that are bound"),
])
def test_cpus_that_cannot_be_had_are_named(options, complaint):
    assert complaint in refusal(run(*options.split(), "true", env=TWO_SOCKETS))
