"""Ranks that fail. The fixture in conftest.py checks that each of them leaves nothing behind."""
import contextlib
import fcntl
import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

import mpis
from faults import (FRONTS, SIX_RANKS, WAIT, assert_first_message, await_precautions, finishes,
                    needs_root, pool_on, scripted)
from harness import CONVENE, PROGRAMS, PYTHON, Background, pids_of, run, succeeds, wait_until

each_front = pytest.mark.parametrize("front", FRONTS)
RANK_GONE = -5


@pytest.mark.quick
@pytest.mark.threads
@each_front
@pytest.mark.parametrize("step, status, cause", [
    ("exit:3", 3, "exited with status 3"), ("raise:11", 139, "was killed by SIGSEGV"),
    ("raise:9", 137, "was killed by SIGKILL"), ("abort:7", 7, "aborted the job with code 7")])
def test_a_remote_rank_fails(front, step, status, cause):
    result = run(*SIX_RANKS, scripted(front), "join,say:before,fence,fence,hang",
                 f"3=join,fence,say:last words,{step}")
    assert result.returncode == status
    assert_first_message(result.stderr, rf"^rank 3 on node1 \(pid \d+\) {cause}")
    assert result.stdout.count("before") == 5 and "last words" in result.stdout


@each_front
@pytest.mark.parametrize("script, how", [
    pytest.param("exit:0", "before joining the job", marks=pytest.mark.quick),
    ("join,fence,exit:0", "without finalizing"), ("join,fence,finalize", "after finalizing")])
def test_a_rank_leaves_while_others_wait_in_a_fence(front, script, how):
    result = run(*SIX_RANKS, scripted(front), "join,fence,fence,hang", f"3={script}")
    assert result.returncode == 125
    assert_first_message(result.stderr, rf"^rank 3 on node1 .* exited with status 0 {how}")


# libpmix does not show the daemon a fence that is all on one host.
@pytest.mark.parametrize("front, script", [
    ("pmi1", "join,hang"), ("pmix", "join,hang"), ("pmix", "join,fence,hang")])
def test_a_rank_leaves_while_others_wait_out_of_sight(front, script):
    result = run("-n", 3, scripted(front), script, "1=exit:0")
    assert result.returncode == 125
    assert_first_message(result.stderr, "^rank 1 on node0 .* before joining the job")


def test_a_rank_leaves_and_libpmix_lets_the_others_finish_without_it():
    result = run("-n", 3, scripted("pmix"), "join,fence,fence,finalize", "1=join,fence,exit:0")
    assert result.returncode == 125
    assert_first_message(result.stderr, "^rank 1 on node0 .* without finalizing")


@pytest.mark.parametrize("mpi", mpis.DEBIAN)
def test_a_rank_leaves_while_others_wait_in_mpi_init(mpi):
    result = run("-H", "node0,node1", "-n", 2, "sh", "-c", '[ $CONVENE_RANK = 1 ] || exec "$0"',
                 mpi.build("mpi_hello.c"), env=mpi.env)
    assert result.returncode == 125
    assert_first_message(result.stderr, "^rank 1 on node1 .* before joining the job")


def test_a_rank_leaves_while_another_waits_for_its_key():
    result = run(*SIX_RANKS, scripted("native"), "join,finalize", "0=join,get:5", "5=exit:0")
    assert result.returncode == 125
    assert_first_message(result.stderr, "^rank 5 on node2")
    assert "never put" in result.stderr


def test_ranks_that_nobody_waits_for_may_leave_as_they_like():
    succeeds(run(*SIX_RANKS, scripted("native"), "join,finalize", "1=exit:0", "2=join,exit:0"))


@each_front
def test_a_rank_that_never_joins_is_named_once_and_the_job_goes_on(front):
    job = Background("run", *SIX_RANKS, "--join-notice", 0.3, scripted(front),
                     "join,fence,finalize", "5=await:go,join,fence,finalize")
    job.await_output("not joined")
    time.sleep(0.4)
    Path("go").touch()
    assert job.wait() == 0
    # On a loaded machine, others may not have joined by then either.
    assert_first_message(job.stderr, r"^ranks? \S*5 on .*node2 ha\w+ not joined the job")
    assert job.stderr.count("not joined") == 1


def fail_rank_0_beside(script, *options):
    """Every other rank runs a script that says "ready". Then rank 0 exits with status 3."""
    job = Background("run", *SIX_RANKS, *options, "sh", "-c", f"""
        if [ $CONVENE_RANK = 0 ]; then until [ -e go ]; do sleep 0.02; done; exit 3; fi
        {script}""")
    job.await_output("ready", 5)
    Path("go").touch()
    return job


def test_ranks_that_ignore_sigterm_are_killed_after_the_grace_period():
    job = fail_rank_0_beside("trap '' TERM; echo ready; sleep 600", "--grace", 0.5)
    assert job.wait() == 3
    assert time.time() - Path("go").stat().st_mtime >= 0.45
    assert_first_message(job.stderr, "^rank 0 on node0")


def test_ranks_that_handle_sigterm_get_their_time_and_are_heard():
    job = fail_rank_0_beside("trap 'sleep 1.2; echo saved; exit 1' TERM; echo ready; "
                             "while :; do sleep 0.1; done", "--grace", 600)
    assert job.wait() == 3
    assert job.stdout.count("saved") == 5


def test_a_stopped_rank_is_woken_to_end():
    job = fail_rank_0_beside("echo ready; kill -STOP $$; exec sleep 600", "--grace", 600)
    assert job.wait() == 3


def test_a_second_interrupt_kills_at_once():
    job = Background("run", *SIX_RANKS, "--grace", 600, "sh", "-c",
                     "trap '' INT TERM; echo ready; sleep 600")
    job.await_output("ready", 6)
    job.signal(signal.SIGINT)
    job.await_output("interrupted")
    assert len(pids_of("sh")) >= 6
    job.signal(signal.SIGINT)
    assert job.wait() == 130


@pytest.mark.quick
@pytest.mark.parametrize("status", [0, 3])
@pytest.mark.parametrize("stray", [
    "setsid sleep 600", "setsid env -i sh -c 'trap \"\" TERM; sleep 600 & sleep 600'"])
def test_a_grandchild_that_holds_the_output_ends_with_the_job(stray, status):
    result = run("-H", "node1", "--grace", 0.3, "sh", "-c", f"{stray} & echo left; exit {status}")
    assert (result.returncode, result.stdout) == (status, "left\n")


def test_what_a_failed_rank_leaves_running_gets_sigterm_too():
    result = run("-H", "node1", "--grace", 600, "sh", "-c", """
        (trap 'echo warned; exit' TERM; touch set; while :; do sleep 0.1; done) &
        until [ -e set ]; do sleep 0.01; done; exit 3""")
    assert (result.returncode, result.stdout) == (3, "warned\n")


@pytest.mark.quick
def test_ranks_that_are_ended_in_mpi_init_leave_no_segment_of_their_own():
    job = Background("run", "-n", 1, "--grace", 600, "sh", "-c", '"$@"; true', "wrapper", PYTHON,
                     "-S", PROGRAMS / "half_made_segments.py")
    job.await_output("ready")
    Path("/dev/shm/mpich_shar_tmpOthers").touch()
    job.signal(signal.SIGTERM)
    assert job.wait() == 143
    left = [path for path in Path("/dev/shm").iterdir() if path.is_file()]
    assert {path.name for path in left} == {"mpich_shar_tmpOthers", "ucx_shm_posix_beef", "results"}
    for path in left:
        path.unlink()


def test_a_rank_that_crashes_in_mpi_init_leaves_no_segment_that_nobody_holds():
    with open("/dev/shm/ucx_shm_posix_cafe", "w") as in_use:
        job = Background("run", "-n", 1, "sh", "-c", 'echo $$ >pid; exec "$@"', "-", PYTHON, "-S",
                         PROGRAMS / "half_made_segments.py")
        job.await_output("ready")
        in_use.truncate(1)
        os.kill(int(Path("pid").read_text()), signal.SIGSEGV)
        assert job.wait() == 139
    left = [path for path in Path("/dev/shm").iterdir() if path.is_file()]
    assert {path.name for path in left} == {"ucx_shm_posix_cafe", "results"}
    for path in left:
        path.unlink()


@contextlib.contextmanager
def hanging_program(path):
    """As on a dead file server, its exec waits: here, for a lease on its interpreter to end."""
    shutil.copy("/bin/true", "interpreter")
    Path(path).write_text("#!./interpreter\n")  # the launcher reads the program itself
    Path(path).chmod(0o755)
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open("interpreter") as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK  # someone waits
    signal.signal(signal.SIGIO, handler)


def test_programs_that_hang_in_exec_hold_up_no_other_job():
    with pool_on("node0:41") as pool:
        with hanging_program("slow"):
            jobs = [Background("run", *pool, "-n", 1, "true", ":", "-n", 19, "./slow")
                    for _ in range(2)]
            wait_until(lambda: len(pids_of("convened")) > 2, "the execs to hang")
            succeeds(run(*pool, "-n", 1, "true", timeout=20))
            assert [job.process.poll() for job in jobs] == [None, None]
        assert [job.wait() for job in jobs] == [0, 0]


def test_a_job_that_hangs_in_exec_ends_when_told_to():
    with hanging_program("slow") as is_awaited:
        job = Background("run", "-n", 1, "--grace", 600, "./slow")
        wait_until(is_awaited)
        job.signal(signal.SIGTERM)
        assert job.wait(20) == 143


def test_a_job_spares_another_that_has_reused_the_pid_of_its_rank():
    with pool_on("node0:3") as pool:
        old = Background("run", *pool, "-n", 2, "sh", "-c",
                         "[ $PMI_RANK = 0 ] && exec echo $$; until [ -e go ]; do sleep 0.02; done")
        pid = int(wait_until(lambda: old.stdout))
        wait_until(lambda: not Path(f"/proc/{pid}").exists(), "rank 0 to be reaped")
        new = Background("run", *pool, "-n", 1, PYTHON, "-S", PROGRAMS / "orphan_with_pid.py", pid)
        new.await_output("ready")
        Path("go").touch()
        assert old.wait() == 0
        assert pid in pids_of("sleep")
        new.signal(signal.SIGTERM)
        new.wait()


@pytest.mark.quick
def test_survivors_get_errors_and_can_ask_who_died():
    result = run(*SIX_RANKS, "--keep-going", scripted("native"),
                 "join,fence,fence,get:3,dead,finalize", "3=join,fence,exit:3")
    assert result.returncode == 3
    assert sorted(result.stdout.splitlines()) == sorted(
        [f"fence: {RANK_GONE}", f"get: {RANK_GONE}", "dead: 3."] * 5)


@pytest.mark.parametrize("front", ["pmi1", "pmix"])
def test_survivors_in_an_mpi_fence_get_an_error(front):
    result = run("-H", "node0:2,node1:1", "--keep-going", scripted(front),
                 "join,fence,fence,say:survived,finalize", "2=join,fence,exit:3")
    assert result.returncode == 3
    assert len(re.findall(r"fence: -\d+", result.stdout)) == result.stdout.count("survived") == 2


@pytest.mark.quick
@pytest.mark.parametrize("front, target", [("native", "pmi"), ("pmix", "pmix"), ("pmi1", "pmix")])
@pytest.mark.parametrize("kind", ["stray", "truncated", "oversized"])
def test_a_ranks_bad_bytes_cost_only_that_connection(front, target, kind):
    job = Background("run", "-H", "node0,node1", "--ppn", 1, PYTHON, "-S",
                     PROGRAMS / "bad_bytes.py", target, kind, scripted(front), WAIT)
    job.await_output("ready", 2)
    finishes(job, 2)


def test_a_pmi_client_that_never_reads_is_dropped():
    succeeds(run("-n", 1, PYTHON, "-S", PROGRAMS / "bad_bytes.py", "pmi", "unread", "true"))


@pytest.fixture
def small_cgroup():
    """A memory cgroup below the present one, by the mounts of the cluster's first process."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    top = "/proc/1/root/sys/fs/cgroup"
    if "memory" in groups:
        parent, limit, swap = f"{top}/memory{groups['memory']}", "limit_in_bytes", "swappiness"
    else:
        parent, limit, swap = top + groups[""], "max", "swap.max"
    group = Path(parent) / f"convene-test-{time.time_ns()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"no cgroup is delegated to the tests: {error}")
    try:
        if not (group / f"memory.{limit}").exists():
            pytest.skip("the memory controller is not delegated to the tests")
        (group / f"memory.{limit}").write_text("128M")
        if (group / f"memory.{swap}").exists():
            (group / f"memory.{swap}").write_text("0")
        yield group
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
        group.rmdir()


@needs_root
@pytest.mark.parametrize("mounts, script, is_memory", [
    ("1", "exec tail /dev/zero", True), ("1", "kill -9 $$", False),
    ("$$", "tail /dev/zero; exit $?", True)], ids=["by_cgroup", "other_kill", "by_host_wrapped"])
def test_a_rank_that_the_kernel_kills_for_memory(small_cgroup, monkeypatch, mounts, script,
                                                 is_memory):
    monkeypatch.setenv("CONVENE_TMPDIR", "/mnt")
    job = Background(
        "-c", f'echo $$ >{small_cgroup}/cgroup.procs; exec nsenter -t {mounts} -m -w "$@"', "sh",
        "env", "-C", Path.cwd(), CONVENE, "run", "-n", 1, "--report", "report.json", "sh", "-c",
        f"echo ready; until [ -e go ]; do sleep 0.02; done; {script}", program="sh")
    job.await_output("ready")
    await_precautions()
    Path("go").touch()
    assert job.wait() == 137
    assert_first_message(job.stderr, "^rank 0 on node0 .*"
                         + ("out of memory" if is_memory else "SIGKILL"))
    assert json.loads(Path("report.json").read_text())["ranks"][0]["out_of_memory"] is is_memory
