"""convene's own processes killed or frozen, and hosts cut off."""
import os
import signal
import time
from pathlib import Path

import pytest

from faults import (CHAIN, DEAD_AFTER, FRONTS, OWN_PROGRAMS, SIX_RANKS, WAIT, assert_first_message,
                    await_precautions, cut_off, finishes, pool_on, scripted, signal_all,
                    start_waiting)
from harness import (HOST_LIST, Background, daemon_on, pids_of, run, shared_memory, succeeds,
                     wait_until)

each_front = pytest.mark.parametrize("front", FRONTS)
# Neither the rank nor its program can be reached by the parent-death signal or by SIGTERM.
WRAPPER = ("sh", "-c", "trap '' TERM HUP; \"$@\"; true", "wrapper")


def start_wrapped(front, *options):
    job = Background("run", *SIX_RANKS, *options, *WRAPPER, scripted(front), WAIT)
    job.await_output("ready", 6)
    return job


@pytest.mark.quick
@each_front
def test_the_launcher_is_killed_and_every_host_cleans_up(front):
    start_wrapped(front, "--grace", 0.2).signal(signal.SIGKILL)
    wait_until(lambda: not pids_of("scripted", *OWN_PROGRAMS), "every process to end")


def test_the_launcher_is_killed_while_the_job_is_suspended():
    job = start_waiting("native", "--grace", 600)
    job.signal(signal.SIGTSTP)
    os.waitpid(job.pid, os.WUNTRACED)
    job.signal(signal.SIGKILL)
    wait_until(lambda: not pids_of("scripted"), "the ranks to end")


@pytest.mark.threads
@each_front
@pytest.mark.parametrize("host", ["node0", pytest.param("node2", marks=pytest.mark.quick)])
def test_a_daemon_is_killed(front, host):
    job = start_wrapped(front, "--grace", 0.2)
    os.kill(daemon_on(host), signal.SIGKILL)
    assert job.wait() == 125
    assert_first_message(job.stderr, f"^lost the daemon on {host}")


@pytest.mark.parametrize("host", ["node0", "node1"])
@pytest.mark.parametrize("name, number", [
    ("convene-warden", signal.SIGKILL), ("convened", signal.SIGTERM)])
def test_a_daemon_is_told_to_stop_or_loses_its_warden(name, number, host):
    job = start_waiting("native", *CHAIN)
    signal_all(pids_of(name, host=host), number)
    assert job.wait() == 125
    assert_first_message(job.stderr, f"daemon on {host} got")


def test_a_daemon_that_is_stopping_gets_no_more_ranks():
    with pool_on("node1:2") as pool:
        job = Background("run", *pool, "-n", 1, "--grace", 600, *WRAPPER, scripted("native"), WAIT)
        job.await_output("ready")
        os.kill(daemon_on("node1"), signal.SIGTERM)
        job.await_output("got SIGTERM")
        late = run(*pool, "--timeout", 0.3, "-n", 1, "true")
        Path("go").touch()
        assert (job.wait(), late.returncode) == (125, 124)
        assert_first_message(late.stderr, "waiting for node1 to come back")


@pytest.mark.parametrize("number", [pytest.param(signal.SIGKILL, marks=pytest.mark.quick),
                                    signal.SIGSTOP])
def test_an_inner_daemon_dies_or_freezes(number):
    job = start_waiting("pmi1", *CHAIN, "--dead-after", DEAD_AFTER)
    os.kill(daemon_on("node1"), number)
    assert job.wait() == 125
    assert_first_message(job.stderr, "^lost .*node1")
    assert "node2" not in job.stderr and "ranks 2-3" in job.stderr


@each_front
def test_everything_is_killed_at_once(front):
    before = shared_memory()
    job = start_wrapped(front)
    await_precautions()
    victims = pids_of(*OWN_PROGRAMS)
    signal_all(victims, signal.SIGSTOP)  # so that none sees another die
    signal_all(victims, signal.SIGKILL)
    assert job.wait() == -signal.SIGKILL
    wait_until(lambda: not pids_of("scripted", "convened", "convene-pmix"), "the ranks to die")
    assert len(shared_memory() - before) == 3
    succeeds(run("-H", HOST_LIST, "--ppn", 1, "true"))
    wait_until(lambda: shared_memory() == before, "the files to go")


def test_a_sweep_spares_living_jobs_and_the_users_files():
    own = Path("/dev/shm/convene-results")
    own.write_text("kept")
    job = start_waiting("pmix")
    before = shared_memory()
    succeeds(run("-H", HOST_LIST, "--ppn", 1, "true"))
    assert shared_memory() >= before
    finishes(job)
    assert own.read_text() == "kept"
    own.unlink()


@pytest.mark.parametrize("tree, number", [
    ((), signal.SIGKILL), (CHAIN, signal.SIGKILL), (CHAIN, signal.SIGTERM)])
def test_survivors_of_a_lost_host_keep_going(tree, number):
    job = start_waiting("native", *tree, "--keep-going",
                        script="join,fence,say:ready,await:go,fence,get:2,dead,finalize")
    os.kill(daemon_on("node1"), number)
    job.await_output("daemon on node1")
    wait_until(lambda: len(pids_of("scripted")) == 4, "its ranks to die")
    Path("go").touch()
    assert job.wait() == 125
    after = [line for line in job.stdout.splitlines() if line != "ready"]
    assert sorted(after) == sorted(["fence: -5", "get: -5", "dead: 2 3."] * 4)


def test_a_job_that_is_stopped_as_a_whole_is_not_dead():
    """As when a scheduler suspends it. test_signals.py has Ctrl-Z, which spares the daemons."""
    job = start_waiting("pmix", "--dead-after", DEAD_AFTER)
    everything = pids_of("scripted", "convene-pmix", *OWN_PROGRAMS)
    signal_all(everything, signal.SIGSTOP)
    time.sleep(DEAD_AFTER + 0.5)
    signal_all(everything, signal.SIGCONT)
    time.sleep(0.3)
    finishes(job)


def test_a_busy_host_is_not_dead():
    cpu = min(os.sched_getaffinity(0))
    job = Background("run", "-H", "node1", "-n", 8, "--dead-after", DEAD_AFTER, scripted("native"),
                     WAIT.replace("await", "spin"),
                     preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    job.await_output("ready", 8)
    time.sleep(DEAD_AFTER + 0.5)
    finishes(job, 8)


def await_clean(host):
    wait_until(lambda: not pids_of("scripted", "convened", "convene-warden", host=host),
               f"{host} to end its own ranks")


@pytest.mark.sshd
@pytest.mark.parametrize("front, tree", [("pmix", ()), ("pmi1", CHAIN)])
def test_a_host_is_cut_off_and_ends_its_own_ranks(front, tree):
    job = start_waiting(front, *tree, "--dead-after", DEAD_AFTER)
    with cut_off("node1"):
        Path("go").touch()
        assert job.wait() == 125
        assert_first_message(job.stderr, f"^lost node1: nothing has come .* {DEAD_AFTER} s")
        await_clean("node1")
        await_clean("node2")


@pytest.mark.sshd
def test_a_short_cut_loses_nothing():
    job = Background("run", *SIX_RANKS, "--label", "--dead-after", 60, "sh", "-c", """
        "$0" join,fence,say:ready,await:go,finalize; seq 20000; "$0" join,fence,say:done,finalize
        """, scripted("native"))
    job.await_output("ready", 6)
    with cut_off("node1"):
        Path("go").touch()
        time.sleep(1.2)
        assert "[2] 1\n" not in job.stdout
    finishes(job)
    for rank in range(6):
        lines = [line[4:] for line in job.stdout.splitlines() if line.startswith(f"[{rank}] ")]
        assert lines == ["ready", *map(str, range(1, 20001)), "done"]


@pytest.mark.sshd
def test_an_interrupt_while_a_host_is_cut_off_returns_and_names_it():
    job = start_waiting("native", "--dead-after", 600, "--grace", 1.5)
    with cut_off("node2"):
        job.signal(signal.SIGINT)
        assert job.wait() == 130
        assert "node2 did not answer" in job.stderr
        assert len(pids_of("scripted", host="node2")) == 2


@pytest.mark.sshd
def test_the_death_of_ssh_alone_does_no_harm_and_that_of_the_launcher_is_noticed():
    job = start_waiting("native")
    signal_all(pids_of("ssh"), signal.SIGKILL)
    wait_until(lambda: not pids_of("ssh"))
    await_precautions()
    assert job.process.poll() is None and len(pids_of("scripted")) == 6
    job.signal(signal.SIGKILL)
    await_clean("node1")
