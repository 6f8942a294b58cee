"""ps, status, why, kvs, peers, top and kill, on jobs that run on three hosts."""
import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

import harness
import mpis
from harness import CONVENE, HOST_LIST, TOP, convene, execute, on, run, succeeds, wait_until

quick = pytest.mark.quick


@contextlib.contextmanager
def job(*arguments, ranks=6, **options):
    launcher = harness.Background("run", "-n", ranks, "-H", HOST_LIST, *arguments, **options)
    try:
        yield launcher
    finally:
        launcher.signal(signal.SIGTERM)
        launcher.wait()
        # MPICH and UCX leave their own segments if they are ended inside MPI_Init.
        for path in harness.shared_memory():
            if path.is_file() and not path.name.startswith("convene"):
                path.unlink(missing_ok=True)


@contextlib.contextmanager
def stuck(case, *options):
    with job(*options, harness.build_native("native/stuck.c"), case) as launcher:
        launcher.await_output("ready", 6)
        launcher.pids = {int(rank): int(pid)
                         for rank, pid in re.findall(r"ready (\d+) (\d+)", launcher.stdout)}
        yield launcher


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def until(condition, *command, host="node0", **options):
    """The command's JSON, once it meets the condition. A busy host can seem silent for a while."""
    seen = []

    def met():
        result = on(host, CONVENE, *command, "--json", **options)
        seen[:] = [result.stdout, result.stderr]
        return result.returncode == 0 and condition(json.loads(result.stdout))
    try:
        wait_until(met)
    except AssertionError:
        raise AssertionError(f"the last answer was {seen}") from None
    return json.loads(seen[0])


def shows(*command, lines, **options):
    """Waits until the command's output has a line for each pattern."""
    seen = [""]

    def met():
        result = convene(*command, **options)
        seen[0] = result.stdout + result.stderr
        return all(re.search(f"^{line}$", seen[0], re.MULTILINE) for line in lines)
    try:
        wait_until(met)
    except AssertionError:
        raise AssertionError(seen[0]) from None
    return seen[0]


def why(waiting, missing, **options):
    """`missing` is {rank: state}."""
    return until(lambda report: report["waiting"] == list(waiting) and missing == {
        rank["rank"]: rank["state"] for rank in report["missing"]}, "why", **options)


@quick
def test_why_names_the_straggler_from_any_host():
    with stuck("straggler") as launcher:
        for host in harness.HOSTS:
            [missing] = why(range(5), {5: "sleeping"}, host=host)["missing"]
            assert (missing["host"], missing["pid"]) == ("node2", launcher.pids[5])
        shows("why", lines=[r"look at rank 5 on node2 .*",
                            r"ranks 0-4 have waited \S+s for rank 5 in a fence of the whole job",
                            rf"  rank 5 on node2 \(pid {launcher.pids[5]}\) is sleeping"])
        with stopped(launcher.pids[5]):
            why(range(5), {5: "stopped"})


@quick
@pytest.mark.parametrize("case, waiting, also", [
    ("key_cycle", [0, 5], r"rank 0 has waited \S+ for the key 'never' of rank 5"),
    ("different_fences", range(6), "  they are in different fences")])
def test_why_finds_a_cycle(case, waiting, also):
    with stuck(case):
        assert why(waiting, {0: "waiting", 5: "waiting"})["cycles"] == [[0, 5]]
        shows("why", lines=["stuck: the ranks wait for each other",
                            "deadlock: rank 0 waits for rank 5, which waits for rank 0", also])


@quick
def test_why_names_an_awaited_name():
    with stuck("unpublished"):
        shows("why", "--no-stacks",
              lines=[r"ranks 0-5 have waited \S+ for the name 'port' to be published"])


def protocol_client(name):
    if name == "pmi1":
        return [harness.build(TOP / "test/bench/wireup_pmi1.c"), "all"]
    if name == "pmi2":
        return [harness.build("pmi2_fence.c", "-lpmi2")]
    return [harness.build(TOP / "test/bench/wireup_pmix.c", *harness.pkg_config("pmix")), "all"]


def expect_rank_5_to_be_late(command, **options):
    with job(*command, ":", "-n", 1, "sleep", 600, ranks=5, **options):
        [missing] = why(range(5), {5: "sleeping"})["missing"]
        assert missing["host"] == "node2" and not missing["connected"]
        shows("why", "--no-stacks",
              lines=[r"  rank 5 on node2 \(pid \d+\) is sleeping, not yet connected"])


@pytest.mark.parametrize("protocol", ["pmi1", "pmi2", "pmix"])
def test_why_for_each_protocol(protocol):
    expect_rank_5_to_be_late(protocol_client(protocol))


@pytest.mark.parametrize("mpi", mpis.params(mpis.MPICH5, mpis.OPENMPI4))
def test_why_sees_through_a_wait_that_mpi_hides(mpi):
    expect_rank_5_to_be_late([mpi.build("mpi_deadlock.c")], env=mpi.env)


def test_stacks_fold_a_deadlock_inside_mpi():
    mpi = mpis.MPICH4
    # Through a shell, whose own stack is of no interest.
    with job("nice", "sh", "-c", '"$0"; exit', mpi.build("mpi_deadlock.c"), ranks=3,
             env=mpi.env) as launcher:
        launcher.await_output("ready", 3)
        shows("why", "--no-stacks", lines=[r"`convene why --stacks \w+` shows where they are"])
        shows("why", lines=[
            "ranks 0-1 in MPI_Barrier", r"  from exchange_halo \(mpi_deadlock.c:8\)",
            "rank 2 in MPI_Recv", r"  from exchange_halo \(mpi_deadlock.c:7\)"])


@quick
def test_stacks_as_json():
    with stuck("straggler"):
        until(lambda report: [(stack["ranks"], stack["frames"][0]["function"]) for stack in
                              report["stacks"][:1] if stack["frames"]]
              == [([0, 1, 2, 3, 4], "convene_fence")], "why", "--stacks")


@quick
def test_a_timeout_says_what_the_job_waited_for():
    shows("run", "-n", 6, "-H", HOST_LIST, "--timeout", 1, harness.build_native("native/stuck.c"),
          "straggler", lines=[r"convene:   ranks 0-4 have waited \S+ for rank 5 in a fence .*",
                              r"convene:     rank 5 on node2 \(pid \d+\) is sleeping"])


@quick
def test_a_silent_host_is_shown_as_silent():
    with stuck("straggler", "--dead-after", 600):
        why(range(5), {5: "sleeping"})
        with stopped(harness.daemon_on("node2")):
            assert why(range(4), {4: "silent", 5: "silent"})["silent_hosts"] == ["node2"]
            shows("peers", lines=[r"daemon of \w+ on node2 is silent"])
            until(lambda jobs: [each["state"] for each in jobs] == ["silent"], "ps", host="node2")
        why(range(5), {5: "sleeping"})


@quick
def test_status_folds_ranks_by_state():
    script = 'case $CONVENE_RANK in 1) exit 0;; 4) exit 3;; esac; exec sleep 600'
    wanted = [("sleeping", None), ("exited", 0), ("sleeping", None), ("sleeping", None),
              ("failed", 3), ("sleeping", None)]
    with job("--keep-going", "sh", "-c", script):
        report = until(lambda report: report["state"] == "running" and wanted == [
            (rank["state"], rank["exit_code"]) for rank in report["ranks"]], "status", host="node1")
        for rank in report["ranks"]:
            assert rank["host"] == f"node{rank['rank'] // 2}"
            assert rank["state"] != "sleeping" or harness.host_of(rank["pid"]) == rank["host"]
        shows("status", lines=[r"sleeping +4  0,2-3,5 +node0, node1, node2",
                               r"failed +1  4 +node2 +\d+ +3"])


@quick
def test_jobs_are_found_by_id_or_name():
    assert succeeds(convene("ps", "--json")) == "[]\n"
    shows("why", lines=["convene: no job is running"])
    with job("--name", "one\x1b[2J", "sleep", 600), job("sleep", 600, ranks=3):
        jobs = until(lambda jobs: [each["state"] for each in jobs] == ["running"] * 2, "ps",
                     host="node2")
        by_name = {each["name"]: each for each in jobs}
        assert (by_name["one\x1b[2J"]["size"], by_name["sleep"]["size"]) == (6, 3)
        assert "\x1b" not in shows("ps", lines=[r"\w+ +one\\x1b\[2J +running +6 .* sleep 600"])
        for wanted in "sleep", by_name["sleep"]["id"]:
            assert until(bool, "status", wanted)["size"] == 3
        shows("status", lines=["convene: there are 2 jobs; give the id or name of one:"])
        shows("kill", "other", lines=["convene: there is no job 'other'"])
        assert convene("status", "other").returncode == 125


@quick
def test_kvs_lists_and_escapes_keys():
    with stuck("straggler", "--name", "app"):
        keys = until(lambda report: len(report["keys"]) == 12, "kvs", host="node1")["keys"]
        assert [(key["rank"], key["value"]) for key in keys[::2]] == [
            (rank, f"port-{rank}") for rank in range(6)]
        assert (keys[1]["scope"], keys[1]["hex"]) == ("local", b"odd\x1b[2Jvalue\xff".hex())
        for operands in ["app", 4], [4]:
            text = shows("kvs", *operands, lines=[
                r"4 +address +global +6 B  port-4",
                r"4 +odd\\x1b\[2Jkey +local +13 B  odd\\x1b\[2Jvalue\\xff"])
            assert len(text.splitlines()) == 3
        shows("kvs", "app", 6, lines=[r"convene: job .* has no rank '6': it has ranks 0-5"])


def test_kvs_lists_the_keys_of_pmi():
    with job(*protocol_client("pmi2"), ":", "-n", 1, "sleep", 600, ranks=3):
        shows("kvs", 2, lines=["2 +key +global +5 B  value"])


@quick
def test_peers_lists_each_daemons_connections():
    def in_state(state, daemons):
        return [[peer for peer in daemon["peers"] if peer["state"] == state] for daemon in daemons]

    with stuck("straggler") as launcher:
        daemons = until(lambda daemons: list(map(len, in_state("rank", daemons))) == [2] * 3,
                        "peers", host="node1")
        for daemon, ranks in zip(daemons, in_state("rank", daemons)):
            assert daemon["pid"] == harness.daemon_on(daemon["host"])
            for peer in ranks:
                assert peer["pid"] == launcher.pids[peer["rank"]]
                assert os.readlink(f"/proc/{daemon['pid']}/fd/{peer['fd']}").startswith("socket:")
        assert sorted(peer["host"] for peer in in_state("child", daemons)[0]) == ["node1", "node2"]
        shows("peers", lines=[rf" *\d+  rank +rank 5 +{launcher.pids[5]}  same user +0 B",
                              r" *\d+  parent +node0 +tree secret +\d+ B"])


def test_top_counts_what_a_rank_and_its_children_use():
    hog = "import itertools\nballast = b'x' * 50_000_000\nfor _ in itertools.count(): pass"
    with job("sleep", 600, ":", "-n", 1, "nice", "sh", "-c", '"$@"; exit', "sh",
             harness.PYTHON, "-c", hog, ranks=2):
        def measured(jobs):
            ranks = jobs[0]["ranks"] if jobs else []
            return [(rank["cpu_percent"] > 0, rank["memory_bytes"] > 50e6) for rank in ranks
                    if rank["cpu_percent"] is not None] == [(False, False)] * 2 + [(True, True)]
        until(measured, "top", host="node1")
        shows("top", lines=[r"sleep +2 +node2 +\d+  running +\d+ +\d+\.\d MB +\S+"])


class Terminal:
    """A shell in tmux, 80 columns wide."""

    def __init__(self, directory):
        self.tmux = ["tmux", "-S", directory / "tmux", "-f", "/dev/null"]
        succeeds(execute(*self.tmux, "new-session", "-d", "-x", 80, "-y", 24, "sh",
                         env={"PATH": f"{Path(CONVENE).parent}:{os.environ['PATH']}",
                              "NO_COLOR": "", "LC_ALL": "C.UTF-8"}))

    def type(self, keys, awaited, again=False):
        """With `again`, the keys are typed anew if the job seemed silent."""
        execute(*self.tmux, "send-keys", keys)

        def screen():
            text = execute(*self.tmux, "capture-pane", "-e", "-p").stdout
            if again and "silent" in text:
                execute(*self.tmux, "send-keys", keys)
            return re.search(awaited, text, re.MULTILINE) and text
        return wait_until(screen, awaited)

    def close(self):
        execute(*self.tmux, "kill-server")


def test_on_a_terminal(tmp_path):
    with job("sleep", 600, "0" * 200), contextlib.closing(Terminal(tmp_path)) as terminal:
        until(lambda jobs: [each["state"] for each in jobs] == ["running"], "ps")
        plain = terminal.type("clear; NO_COLOR=1 convene ps\n", r"0\.\.\.$", again=True)
        assert "\x1b" not in plain
        terminal.type("clear; convene ps\n", "\x1b\\[32mrunning", again=True)
        terminal.type("clear; convene top; stty -a\n", r"sleep +5 +node2")
        assert "node2" not in terminal.type("q", " icanon")


@quick
def test_kill_signals_each_rank_once_then_ends_the_job():
    script = "trap 'echo caught' USR1; echo ready; while :; do sleep 600 & wait; done"
    with job("--name", "app", "sh", "-c", script) as launcher:
        launcher.await_output("ready", 6)
        until(lambda jobs: [each["state"] for each in jobs] == ["running"], "ps")
        shows("kill", "-s", "USR9", lines=["convene: 'USR9' is not a signal; .*"])
        wait_until(lambda: on("node1", CONVENE, "kill", "-s", "usr1").returncode == 0)
        launcher.await_output("caught", 6)
        wait_until(lambda: on("node2", CONVENE, "kill", "app").returncode == 0)
        assert launcher.wait() == 143 and launcher.stdout.count("caught") == 6
        assert "ended by `convene kill` on node2" in launcher.stderr
    assert until(bool, "status", "app")["cause"]["kind"] == "killed"


@quick
def test_kill_with_sigkill_ends_ranks_that_ignore_sigterm():
    with job("--grace", 600, "sh", "-c", "trap '' TERM; echo ready; sleep 600") as launcher:
        launcher.await_output("ready", 6)
        wait_until(lambda: convene("kill", "-s", 9).returncode == 0)
        assert launcher.wait() == 137


@quick
def test_a_queued_job_waits_for_slots_and_can_be_cancelled():
    succeeds(convene("up", "-H", "node0:1,node1:1,node2:1"))
    try:
        submit = ["--pool", "default", "--detach", "-n", 2, "sleep", 600]
        first, second = succeeds(run(*submit)).strip(), succeeds(run(*submit)).strip()
        jobs = until(lambda jobs: [each["state"] for each in jobs] == ["running", "queued"], "ps",
                     host="node1")
        assert [(each["id"], each["pool"]) for each in jobs] == [(first, "default"),
                                                                 (second, "default")]
        shows("why", second, lines=["it waits for 2 slots; 1 of 3 are free, .* 0 jobs ahead of it"])
        shows("status", second, lines=["queued +2  0-1"])
        shows("peers", "default", lines=[r"daemon of \w+ on node2 \(pid \d+\)"])
        shows("kill", "-s", "USR1", second, lines=["convene: .* has no ranks to signal yet; .*"])
        wait_until(lambda: convene("kill", second).returncode == 0)
        until(lambda jobs: [each["id"] for each in jobs] == [first], "ps")
    finally:
        convene("down")


@quick
def test_a_host_whose_daemon_has_not_started_is_named(tmp_path):
    (rsh := tmp_path / "rsh").write_text("#!/bin/sh\nexec sleep 600\n")
    rsh.chmod(0o755)
    with job("--rsh", rsh, "true"):
        until(lambda report: report["starting_hosts"] == ["node1", "node2"], "why")
        shows("why", lines=["node1, node2 have no daemon yet"])


def test_a_job_stands_for_those_that_it_has_spawned():
    script = r"""
        printf '%s\n' 'cmd=init pmi_version=1 pmi_subversion=1' >&$PMI_FD; read -r _ <&$PMI_FD
        printf '%s\n' mcmd=spawn nprocs=1 execname=sleep totspawns=1 spawnssofar=1 arg1=600 \
            argcnt=1 preput_num=0 info_num=0 endcmd >&$PMI_FD; read -r _ <&$PMI_FD
        echo spawned; exec sleep 600"""
    with job("bash", "-c", script, ranks=1) as launcher:
        launcher.await_output("spawned")
        parent, child = (each["id"] for each in json.loads(succeeds(convene("ps", "--json"))))
        lines = succeeds(convene("status")).splitlines()
        assert lines[0].startswith(f"job {parent} ") and f"spawned job {child} " in lines[1]
        assert succeeds(convene("status", child)).startswith(f"job {child} ")
        succeeds(convene("kill"))
        assert launcher.wait() == 143
