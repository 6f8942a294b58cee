"""Many jobs with random faults, and hosts that run out of something."""
import contextlib
import os
from pathlib import Path

import pytest

import pool_soak
import soak
from faults import FRONTS, as_user, assert_first_message, needs_root, public_copy, scripted
from harness import CONVENE, PREFIX, execute, on, run, succeeds

FINISH = "join,fence,finalize"


def test_a_short_soak_of_a_pool():
    assert len(pool_soak.soak(jobs=100, first_seed=0)) == 4


@pytest.mark.threads
def test_a_short_soak():
    tally = soak.soak(jobs=40, first_seed=0)
    assert set(tally) == {fault.__name__ for fault in soak.FAULTS}


def works_or_names(limit, result):
    """Whether it worked."""
    if result.returncode != 0:
        assert result.returncode == 125 and limit in result.stderr, result
    return result.returncode == 0


@pytest.mark.parametrize("front", ["native", "pmix"])
def test_running_out_of_descriptors_at_any_point_names_the_limit(front):
    outcomes = {works_or_names("ulimit -n", execute(
        "prlimit", f"--nofile={limit}", CONVENE, "run", "-n", 12, scripted(front), FINISH))
        for limit in (*range(5, 120, 4), 1024)}
    assert outcomes == {False, True}


def test_a_remote_host_that_is_short_of_descriptors_is_named():
    result = run("-H", "node1", "-n", 40, "--rsh", "prlimit --nofile=100 ssh", "sleep", 600)
    assert result.returncode == 125
    assert_first_message(result.stderr, "on node1: .*`ulimit -n`, is 100")


@needs_root  # the limit does not hold for root, and counts all of a user's processes
@pytest.mark.parametrize("ranks, script", [(4, "say:hello," + FINISH), (16, FINISH), (2, None)],
                         ids=["small", "inspected_first", "watched_for_mpi"])
def test_running_out_of_processes_at_any_point_names_the_limit(ranks, script):
    public_copy(PREFIX / "bin/convened")
    user = as_user(100000 + os.stat("/proc/self/ns/pid").st_ino % 100000)
    program = [public_copy(scripted("pmi1")), script] if script else ["sleep", 0.1]
    outcomes = {works_or_names("ulimit -u", execute(
        "prlimit", f"--nproc={limit}", *user, public_copy(CONVENE), "run", "-n", ranks, *program,
        cwd="/")) for limit in (*range(1, 12), 100)}
    assert outcomes == {False, True}


@contextlib.contextmanager
def small_file_system(host, options):
    path = Path("small").resolve()
    path.mkdir(exist_ok=True)
    succeeds(on(host, "mount", "-t", "tmpfs", "-o", options, "small", path))
    try:
        yield path
    finally:
        on(host, "umount", "--lazy", path)


@pytest.mark.parametrize("host", ["node0", "node1"])
@pytest.mark.parametrize("inodes", [1, 2, 3])
def test_no_room_for_the_run_directory_names_the_place(host, inodes):
    with small_file_system(host, f"nr_inodes={inodes}") as path:
        result = run("-H", host, scripted("pmix"), FINISH, env={"CONVENE_TMPDIR": str(path)})
    assert result.returncode == 125
    assert_first_message(result.stderr, f"{host}.*{path}.*No space left.*CONVENE_TMPDIR")


@pytest.mark.parametrize("front", FRONTS)
def test_a_run_directory_without_a_free_byte_works_or_says_so(front):
    with small_file_system("node0", "size=4k") as path:
        (path / "filler").write_bytes(bytes(4096))
        works_or_names("No space left", run("-n", 2, scripted(front), FINISH,
                                            env={"CONVENE_TMPDIR": str(path)}))


@pytest.mark.parametrize("front", ["native", "pmix"])
def test_a_run_directory_may_have_a_longer_path_than_a_socket(front):
    base = Path("long" * 50, "path" * 50).resolve()
    base.mkdir(parents=True)
    succeeds(run("-n", 2, scripted(front), FINISH, env={"CONVENE_TMPDIR": str(base)}))
    assert not list(base.iterdir())
