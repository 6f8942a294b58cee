"""Restarts that replace a lost host, do without it or wait for it, and pools that change."""
import contextlib
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import (CONVENE, HOST_LIST, HOSTS, Background, convene, daemon_on, execute, host_of,
                     processes, run, succeeds, wait_until)
from pools import WAIT_FOR_GO, await_log, detach, status_of

TELL = ("sh", "-c", "echo at $CONVENE_ATTEMPT $CONVENE_RANK/$CONVENE_SIZE $(hostname); "
        + WAIT_FOR_GO)


def attempt(job, number, size):
    """The host of each rank, once all of that attempt's ranks run."""
    job.await_output(f"at {number} ", size)
    found = dict(re.findall(rf"^at {number} (\d+)/{size} (\w+)$", job.stdout, re.MULTILINE))
    return [found[str(rank)] for rank in range(size)]


def restarts(text):
    return re.findall(r"starting the job again \(restart \d+ of \d+\) after \d+\.\d s: (.*)", text)


def finish(job):
    Path("go").touch()
    assert job.wait() == 0, job.stderr


def crash(host):
    os.kill(daemon_on(host), signal.SIGKILL)


def hosts_with_daemons():
    with contextlib.suppress(OSError):  # one has just ended
        return sorted(host_of(pid) for pid, name in processes().items() if name == "convened")


def states():
    return {host["name"]: host["state"]
            for host in json.loads(succeeds(convene("hosts", "--json")))}


@pytest.fixture
def rsh(tmp_path):
    """Options for a remote shell that fails for a host while the file HOST.down is there."""
    path = tmp_path / "rsh"
    path.write_text(f'#!/bin/sh\nfor word; do [ ! -e "{tmp_path}/$word.down" ] 2>/dev/null || '
                    '{ echo down >&2; exit 1; }; done\nexec ssh "$@"\n')
    path.chmod(0o755)
    return "--rsh", path


def take_down(host):
    Path(f"{host}.down").touch()
    crash(host)


@pytest.mark.quick
@pytest.mark.parametrize("choice", [("-N", 2), ("--spares", 1)])
def test_a_spare_takes_the_ranks_of_a_lost_host(choice):
    job = Background("run", "-H", "node1,node0,node2", *choice, "--ppn", 2, "--max-restarts", 1,
                     "--report", "report", *TELL)
    assert attempt(job, 0, 4) == ["node1", "node1", "node0", "node0"]
    root = daemon_on("node0")
    crash("node1")
    assert attempt(job, 1, 4) == ["node2", "node2", "node0", "node0"]
    assert daemon_on("node0") == root
    finish(job)
    assert restarts(job.stderr) == ["node1 was lost; node2 takes over; 4 ranks on 2 hosts"]
    report = json.loads(Path("report").read_text())
    assert (report["version"], report["attempts"]) == (1, 2)
    assert [(each["hosts"], each["exit_status"], each["cause"] and each["cause"]["kind"])
            for each in report["attempt_history"]] == [
        (["node1", "node0"], 125, "host_lost"), (["node2", "node0"], 0, None)]


@pytest.mark.sshd
def test_a_host_that_is_cut_off_is_replaced_and_not_tried_instead():
    job = Background("run", "-H", HOST_LIST, "-N", 2, "--max-restarts", 3, "--dead-after", 2, *TELL)
    attempt(job, 0, 2)
    succeeds(execute("testnet-link", "node1", "down"))
    try:
        assert attempt(job, 1, 2) == ["node0", "node2"]
        finish(job)
    finally:
        succeeds(execute("testnet-link", "node1", "up"))
        execute("ip", "neighbour", "flush", "all")
    assert len(restarts(job.stderr)) == 1 and "firewall" not in job.stderr


@pytest.mark.slurm
def test_in_an_allocation_a_spare_stands_in_and_a_lost_host_returns():
    job = Background("--quiet", "--no-kill", "-N", 3, CONVENE, "run", "-H", "node1,node0,node2",
                     "--ppn", 1, "--spares", 1, "--max-restarts", 2, *TELL, program="salloc")
    assert attempt(job, 0, 2) == ["node1", "node0"]
    crash("node1")
    assert attempt(job, 1, 2) == ["node2", "node0"]
    crash("node2")
    assert attempt(job, 2, 2) in (["node1", "node0"], ["node2", "node0"])
    finish(job)


def test_hosts_that_are_left_over_get_no_daemon_without_restarts():
    job = Background("run", "-H", HOST_LIST, "-N", 2, *TELL)
    attempt(job, 0, 2)
    assert hosts_with_daemons() == ["node0", "node1"]
    finish(job)


def test_a_spare_that_cannot_start_fails_no_job():
    job = detach("-H", "node0,node1,nowhere", "--spares", 1, "--max-restarts", 1, "true")
    succeeds(convene("wait", job))


def test_a_job_shrinks_and_grows_back(rsh):
    job = Background("run", *rsh, "-H", "node1,node0,node2", "--min-hosts", 2, "--max-restarts", 2,
                     *TELL[:2], f"{TELL[2]}; [ $CONVENE_ATTEMPT = 2 ]")
    attempt(job, 0, 3)
    take_down("node1")
    assert attempt(job, 1, 2) == ["node2", "node0"]
    wait_until(lambda: hosts_with_daemons() == ["node0", "node2"])
    Path("node1.down").unlink()
    wait_until(lambda: {each["state"] for each in json.loads(
        succeeds(convene("peers", "--json")))} == {"up"}, "node1 to be back")
    finish(job)
    assert attempt(job, 2, 3) == ["node2", "node0", "node1"]
    assert restarts(job.stderr) == ["node1 was lost; 2 ranks on 2 hosts, not 3",
                                    "node1 joins; 3 ranks on 3 hosts, not 2"]


def test_a_restart_waits_for_its_host_and_uses_up_no_restarts(rsh):
    job = Background("run", *rsh, "-H", HOST_LIST, "--max-restarts", 1, *TELL)
    attempt(job, 0, 3)
    take_down("node1")
    job.await_output("waiting up to 120 s for node1 to come back")
    Path("node1.down").unlink()
    assert attempt(job, 1, 3) == HOSTS
    finish(job)
    assert restarts(job.stderr) == ["node1 was lost, and came back; 3 ranks on 3 hosts"]


def test_the_wait_for_a_host_is_bounded(rsh):
    job = Background("run", *rsh, "-H", HOST_LIST, "--max-restarts", 3, "--host-wait", 0.3, *TELL)
    attempt(job, 0, 3)
    take_down("node2")
    assert job.wait() == 125 and "node2 did not come back within 0.3 s" in job.stderr
    assert not restarts(job.stderr)


def test_a_misspelt_host_is_not_waited_for():
    result = run("-H", "node0,nowhere", "--max-restarts", 3, "true")
    assert result.returncode == 125 and result.stderr.count("cannot start convened") == 1
    assert "come back" not in result.stderr


@pytest.mark.parametrize("choice, hosts, line", [
    (("-N", 2), ["node0", "node2"], "node2 takes over; 2 ranks on 2 hosts"),
    (("--min-hosts", 2), ["node0", "node2"], "2 ranks on 2 hosts, not 3")])
def test_hosts_behind_one_that_never_starts_are_started_from_elsewhere(choice, hosts, line):
    result = run("-H", "node0,nowhere,node2", *choice, "--fanout", 1, "--max-restarts", 1,
                 "sh", "-c", "[ $CONVENE_ATTEMPT = 0 ] || hostname")
    assert (result.returncode, sorted(result.stdout.split())) == (0, hosts), result.stderr
    assert restarts(result.stderr) == [f"nowhere was lost; {line}"]
    assert "a spare is gone" not in result.stderr


def test_a_misspelt_host_behind_another_is_not_waited_for():
    result = run("-H", "node0,nowhere,neither", "-N", 2, "--fanout", 1, "--max-restarts", 3, "true")
    assert result.returncode == 125 and "cannot start convened on neither" in result.stderr


@pytest.mark.slurm
def test_a_node_that_is_down_keeps_no_other_from_starting():
    script = (f"scontrol update nodename=node1 state=down reason=test; {CONVENE} run --ppn 1 "
              "--spares 1 --max-restarts 1 --host-wait 5 "
              "sh -c '[ $CONVENE_ATTEMPT = 0 ] || hostname'")
    try:
        result = execute("salloc", "--quiet", "--no-kill", "-N", "3", "sh", "-c", script)
    finally:
        succeeds(execute("scontrol", "update", "nodename=node1", "state=resume"))
    assert sorted(result.stdout.split()) == ["node0", "node2"], result.stderr
    assert "cannot start convened on node1 with srun" in result.stderr


def test_input_goes_on_to_the_hosts_that_are_left():
    Path("input").write_bytes(bytes(3 << 20))
    job = Background("-c", 'exec "$0" "$@" <input', CONVENE, "run", "-H", HOST_LIST,
                     "--keep-going", "--stdin", "all", *TELL[:2], f"{TELL[2]}; wc -c", program="sh")
    attempt(job, 0, 3)
    crash("node1")
    job.await_output("lost the daemon on node1")
    Path("go").touch()
    assert (job.wait(), job.stdout.count(str(3 << 20))) == (125, 2)


def test_a_host_whose_daemon_is_stopped_is_not_called_a_spare():
    job = Background("run", "-H", HOST_LIST, "-N", 2, "--max-restarts", 1, *TELL)
    attempt(job, 0, 2)
    os.kill(daemon_on("node1"), signal.SIGTERM)
    attempt(job, 1, 2)
    wait_until(lambda: "lost" in {each["state"] for each in json.loads(
        succeeds(convene("peers", "--json")))}, "node1 to be lost")
    finish(job)
    assert "a spare is gone" not in job.stderr


def test_a_spare_whose_daemon_is_stopped_is_told_of():
    job = Background("run", "-H", HOST_LIST, "-N", 2, "--max-restarts", 1, *TELL)
    attempt(job, 0, 2)
    wait_until(lambda: {each["state"] for each in json.loads(
        succeeds(convene("peers", "--json")))} == {"up"}, "the spare to be up")
    os.kill(daemon_on("node2"), signal.SIGTERM)
    job.await_output("a spare is gone: the daemon on node2 got SIGTERM")
    finish(job)


def test_a_host_that_keeps_failing_is_set_aside():
    result = run("-H", "node1,node2,node0", "-N", 2, "--max-restarts", 5, "sh", "-c",
                 "[ $(hostname) != node2 ]")
    assert result.returncode == 0
    assert restarts(result.stderr) == [
        "2 ranks on 2 hosts", "node2 was set aside; node0 takes over; 2 ranks on 2 hosts"]


@pytest.mark.parametrize("words, says", [
    (("--spares", 3), "--spares 3 needs at least 4 hosts, but there are only 3"),
    (("--spares", 1, "-N", 3), "needs at least 4 hosts"),
    (("--min-hosts", 4), "--min-hosts is 4, but the job has only 3 hosts"),
    (("--spares", 1, "--array", "1-2"), "a job that queues needs no --spares")])
def test_spares_that_cannot_be_had_are_refused(words, says):
    result = run("-H", HOST_LIST, "--max-restarts", 1, *words, "true")
    assert result.returncode == 125 and says in result.stderr


@pytest.mark.parametrize("option, status", [("--keep-going", 125), ("--ulfm", 0)])
def test_a_daemon_that_is_told_to_stop_costs_only_its_own_ranks(option, status):
    job = Background("run", "-H", HOST_LIST, option, *TELL[:2], f"{TELL[2]}; echo finished")
    attempt(job, 0, 3)
    os.kill(daemon_on("node1"), signal.SIGTERM)
    wait_until(lambda: hosts_with_daemons() == ["node0", "node2"], "the daemon to end")
    Path("go").touch()
    assert (job.wait(), job.stdout.count("finished")) == (status, 2)
    assert "the daemon on node1 got SIGTERM" in job.stderr


def test_a_pool_uses_a_host_that_comes_back_and_full_jobs_wait_for_it(rsh):
    succeeds(convene("up", *rsh, "-H", "node0,node1,node2", "--ppn", 1))
    try:
        elastic = Background("run", "--pool", "default", "--max-restarts", 1, *TELL)
        attempt(elastic, 0, 3)
        take_down("node1")
        assert attempt(elastic, 1, 2) == ["node0", "node2"]
        finish(elastic)
        assert restarts(elastic.stderr) == ["node1 was lost; 2 ranks on 2 hosts, not 3"]
        full = Background("run", "--pool", "default", "-n", 3, "hostname")
        full.await_output("waiting for node1 to come back")
        assert states() == {"node0": "up", "node1": "lost", "node2": "up"}
        succeeds(run("--pool", "default", "-n", 1, "true"))
        assert "can never fit" in run("--pool", "default", "-n", 4, "true").stderr
        Path("node1.down").unlink()
        assert (full.wait(), sorted(full.stdout.split())) == (0, HOSTS)
    finally:
        convene("down")


def test_a_pools_job_shrinks_as_far_as_it_may(pool):
    job = Background("run", "-H", "node1,node2", "-n", 4, "--min-hosts", 1, "--max-restarts", 1,
                     *TELL)
    attempt(job, 0, 4)
    crash("node1")
    assert attempt(job, 1, 2) == ["node2", "node2"]
    finish(job)


def test_a_drained_host_finishes_its_jobs_and_leaves(pool):
    job = detach("-H", "node2", "-n", 1, "sh", "-c", f"echo ready; {WAIT_FOR_GO}")
    await_log(job, "ready")
    assert succeeds(convene("drain", "-H", "node2")) == (
        "pool default has 4 slots on 2 hosts; jobs still run on node2\n")
    assert json.loads(succeeds(convene("hosts", "--json")))[2] == {
        "name": "node2", "state": "draining", "slots": 2, "free": 0, "problem": None}
    assert set(succeeds(run("hostname")).split()) == {"node0", "node1"}
    Path("go").touch()
    succeeds(convene("wait", job))
    wait_until(lambda: hosts_with_daemons() == ["node0", "node1"], "node2 to leave")
    wait_until(lambda: list(states()) == ["node0", "node1"])
    assert "can never fit" in run("-n", 6, "true").stderr
    assert succeeds(convene("grow", "-H", "node2")) == "pool default has 6 slots on 3 hosts\n"
    assert set(succeeds(run("hostname")).split()) == set(HOSTS)


def test_a_pool_grows_and_queued_jobs_go_to_the_new_hosts(monkeypatch):
    monkeypatch.setenv("CONVENE_POOL", "default")
    succeeds(convene("up", "-H", "node0", "--ppn", 1))
    try:
        detach("sh", "-c", WAIT_FOR_GO)
        queued = detach("-n", 1, "--report", "report", "hostname")
        assert status_of(queued)["state"] == "queued"
        grown = convene("grow", "default", "-H", "node1,nowhere,node2:3")
        assert (grown.returncode, grown.stdout) == (125, "pool default has 5 slots on 3 hosts\n")
        assert "nowhere" in grown.stderr and states() == dict.fromkeys(HOSTS, "up")
        host = succeeds(convene("attach", queued)).strip()
        assert host == json.loads(Path("report").read_text())["ranks"][0]["host"] != "node0"
    finally:
        convene("down")


@pytest.mark.sshd
def test_a_host_that_was_cut_off_does_not_blame_its_child():
    job = Background("run", "-H", HOST_LIST, "--fanout", 1, *TELL)
    attempt(job, 0, 3)
    succeeds(execute("testnet-link", "node1", "down"))
    try:
        job.await_output("nothing has come from node1")
        time.sleep(2)  # node1 counts its own heartbeats
    finally:
        succeeds(execute("testnet-link", "node1", "up"))
        execute("ip", "neighbour", "flush", "all")
    job.await_output("node1 answers again")
    finish(job)
    assert "node2" not in job.stderr
