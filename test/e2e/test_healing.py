"""The tree mends itself when a daemon dies or a link breaks, and ranks elsewhere never notice."""
import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from faults import (CHAIN, DEAD_AFTER, FRONTS, OWN_PROGRAMS, WAIT, cut_off, finishes, scripted,
                    signal_all, start_waiting)
from harness import (CONVENE, HOST_LIST, PATIENCE, Background, convene, daemon_on, in_cluster, on,
                     pids_of, succeeds, wait_until)

WRITE = 'i=0; until [ -e go ]; do echo $((i += 1)); done; echo "$i in all"'


def start_writing(*options):
    """Three ranks that write numbered lines without a pause, until `go`."""
    job = Background("run", *options, "--label", "sh", "-c", WRITE)
    job.await_output("] 1000\n", 3)
    return job


def assert_wrote_everything_once(job, rank):
    *lines, last = [line[4:] for line in job.stdout.splitlines() if line.startswith(f"[{rank}] ")]
    assert last == f"{len(lines)} in all", job.stderr
    assert lines == list(map(str, range(1, len(lines) + 1)))


@pytest.mark.quick
def test_output_from_below_a_killed_daemon_comes_exactly_once():
    job = start_writing("-H", HOST_LIST, "--ppn", 1, *CHAIN, "--keep-going")
    os.kill(daemon_on("node1"), signal.SIGKILL)
    job.await_output("lost the daemon on node1")
    Path("go").touch()
    assert job.wait() == 125
    assert_wrote_everything_once(job, 2)
    assert "node2" not in job.stderr


@pytest.mark.quick
def test_broken_links_are_made_again_and_nothing_is_lost():
    job = start_writing("-H", HOST_LIST, "--ppn", 1, *CHAIN)
    for _ in range(3):
        wait_until(lambda: on("node1", "ss", "-tKH", "state", "established").stdout, "a link")
        time.sleep(0.1)
    Path("go").touch()
    assert (job.wait(), job.stderr) == (0, "")
    for rank in range(3):
        assert_wrote_everything_once(job, rank)


@pytest.mark.parametrize("front", FRONTS)
def test_a_fence_outlasts_the_daemon_between_its_ranks(front):
    succeeds(convene("up", "-H", "node0:2,node1:1,node2:2", *CHAIN))
    try:
        job = Background("run", "--pool", "default", "-H", "node0,node2", "-n", 4, "sh", "-c", """
            [ $CONVENE_RANK = 0 ] && late=await:go,
            exec "$0" join,fence,say:ready,${late}fence,say:done,finalize""", scripted(front))
        job.await_output("ready", 4)
        os.kill(daemon_on("node1"), signal.SIGKILL)
        finishes(job, 4)
    finally:
        convene("down")


def test_of_a_hundred_hosts_only_the_one_whose_daemon_is_killed_is_lost():
    result = in_cluster(100, "bash", "-c", f"""
        {CONVENE} run -H $TESTNET_HOSTS --ppn 1 --keep-going sh -c '
            touch up.$CONVENE_RANK; until [ -e go ]; do sleep 1; done; hostname' &
        until [ $(ls | grep -c ^up) = 100 ]; do sleep 0.1; done
        for pid in $(pgrep -x convened); do
            [ $(nsenter -t $pid -u hostname) = node1 ] && kill -9 $pid
        done
        touch go; wait $!""", timeout=3 * PATIENCE)
    assert result.returncode == 125 and "lost the daemon on node1" in result.stderr
    assert {f"node{n}" for n in range(100)} - set(result.stdout.split()) <= {"node1"}


@pytest.mark.sshd
def test_patience_fits_the_job():
    """These share a test because each needs the default of 15 s to pass."""
    def start(hosts, *options):
        job = Background("run", "-H", hosts, "--ppn", 1, *options, scripted("native"), WAIT)
        job.await_output("ready", 2)
        return job

    paused = start("node0,node2")
    launchers_host = pids_of("scripted", *OWN_PROGRAMS, host="node0")
    waits, moves_on = start("node0,node1"), start("node0,node1", "--keep-going")
    signal_all(launchers_host, signal.SIGSTOP)
    try:
        with cut_off("node1"):
            time.sleep(20)
            moves_on.await_output("lost node1: nothing has come from it for 15 s")
            waits.await_output("nothing has come from node1 for 15 s")
            stopped = [state_of(pid) == "T" for pid in pids_of("scripted", host="node1")]
            assert sorted(stopped) == [False, True]
    finally:
        signal_all(launchers_host, signal.SIGCONT)
    wait_until(lambda: len(pids_of("scripted", host="node1")) == 1, "the lost rank to be ended")
    Path("go").touch()
    assert (paused.wait(), paused.stderr, paused.stdout.count("done")) == (0, "", 2)
    assert (waits.wait(), waits.stdout.count("done")) == (0, 2)
    assert moves_on.wait() == 125 and "fence: -5" in moves_on.stdout


@pytest.mark.sshd
def test_hosts_below_one_that_is_cut_off_find_a_new_parent():
    job = start_writing("-H", HOST_LIST, "--ppn", 1, *CHAIN, "--keep-going",
                        "--dead-after", DEAD_AFTER)
    with cut_off("node1"):
        Path("go").touch()
        assert job.wait() == 125
    assert_wrote_everything_once(job, 2)
    assert "node2" not in job.stderr


@contextlib.contextmanager
def dropped_between(host, other):
    succeeds(on(host, "nft", "-f", "-", input=f"""table ip cut {{
        chain out {{ type filter hook output priority 0; ip daddr {other} drop; }}
        chain in {{ type filter hook input priority 0; ip saddr {other} drop; }}
    }}"""))
    try:
        yield
    finally:
        succeeds(on(host, "nft", "delete", "table", "ip", "cut"))


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@pytest.mark.sshd
def test_a_rank_that_has_been_replaced_is_stopped_and_never_saves():
    job = Background("run", "-H", "node1,node2", "-N", 1, "-n", 1, "--max-restarts", 1,
                     "--dead-after", DEAD_AFTER, "sh", "-c", """
        trap 'touch stale' TERM; echo "on $(hostname)"; until [ -e go ]; do sleep 0.05; done""")
    job.await_output("on node1")
    with cut_off("node1"):
        job.await_output("on node2")
        wait_until(lambda: not pids_of("convened", host="node1"), "node1 to give up")
    Path("go").touch()
    assert job.wait() == 0 and not Path("stale").exists()


@pytest.mark.sshd
def test_hosts_below_one_that_only_the_root_cannot_reach_are_not_lost():
    job = start_writing("-H", HOST_LIST, "--ppn", 1, *CHAIN, "--keep-going",
                        "--dead-after", DEAD_AFTER)
    with dropped_between("node1", "node0"):
        Path("go").touch()
        assert job.wait() == 125
    assert_wrote_everything_once(job, 2)


@pytest.mark.sshd
def test_hosts_below_one_that_is_cut_off_end_when_the_job_does():
    job = start_waiting("native", *CHAIN, "--grace", 0.5)
    with cut_off("node1"):
        job.signal(signal.SIGINT)
        assert job.wait() == 130
        wait_until(lambda: not pids_of("scripted", host="node2"), "node2 to end its ranks")
