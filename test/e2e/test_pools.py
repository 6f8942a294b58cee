"""Pools, detached jobs and arrays."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import (CONVENE, HOST_LIST, HOSTS, PATIENCE, Background, convene, daemon_on, execute,
                     host_of, on, processes, run, succeeds, wait_until)
from placing import script
from pools import WAIT_FOR_GO, await_log, detach, status_of
from terminal import Terminal


def is_watching(waiter):
    """Whether it sleeps on, through the time in which a daemon answers another command."""
    def activity():
        text = Path(f"/proc/{waiter.process.pid}/status").read_text()
        return re.findall(r"(?:State|ctxt_switches):\s+(\w+)", text)

    before = activity()
    succeeds(convene("ps"))
    return before[0] == "S" and activity() == before


@pytest.mark.quick
def test_jobs_share_the_daemons_and_nothing_else(pool, tmp_path):
    daemons = [daemon_on(host) for host in HOSTS]
    (tmp_path / "sub").mkdir()
    show = ("sh", "-c", 'echo $(hostname) ${OWN-none} "${PWD##*/}"')
    first = run(*show, env={"OWN": "first"}, cwd="sub")
    assert sorted(succeeds(first).splitlines()) == sorted(f"{host} first sub" for host in HOSTS * 2)
    assert run("-n", 3, "false").returncode == 1
    assert succeeds(run("-n", 1, "-H", "node2", *show)) == f"node2 none {tmp_path.name}\n"
    assert succeeds(run("-n", 1, "cat", input="typed")) == "typed"
    assert [daemon_on(host) for host in HOSTS] == daemons


def test_a_pool_can_be_used_from_any_of_its_hosts(pool):
    result = on("node2", CONVENE, "run", "--ppn", 1, "--exclude", "node1", "hostname")
    assert sorted(succeeds(result).split()) == ["node0", "node2"]


@pytest.mark.parametrize("words, hosts", [(("-N", 2, "-n", 2), "node0 node1"),
                                          (("-N", 1), "node0 node0"),
                                          (("-H", "node2:1,node1:1"), "node1 node2"),
                                          (("-H", "node2:1,node1:2"), "node1 node1 node2"),
                                          (("-H", "node2", "hostname", ":", "-H", "node1:2"),
                                           "node1 node1 node2"),
                                          (("--map-by", "node", "-n", 3), "node0 node1 node2")])
def test_host_options_choose_within_the_pool(pool, words, hosts):
    assert sorted(succeeds(run(*words, "hostname")).split()) == hosts.split()


def test_exclusions_work_as_they_do_without_a_pool(pool):
    result = run("--ppn", 1, "--exclude", "localhost,node9", "hostname")
    assert sorted(result.stdout.split()) == ["node1", "node2"]
    assert result.stderr == "convene: --exclude names node9, which is not among the hosts\n"


def test_pools_have_names_and_a_slot_for_each_cpu():
    succeeds(convene("up", "--name", "mine"))
    again = convene("up", "--name", "mine")
    ranks = succeeds(run("--pool", "mine", "echo")).count("\n")
    wrong = convene("down")
    assert succeeds(convene("down", "mine")) == ""
    assert again.returncode == 125 and "already up" in again.stderr
    assert ranks == len(os.sched_getaffinity(0))
    assert wrong.returncode == 125 and "these are up: mine" in wrong.stderr
    assert run("--pool", "mine", "true").returncode == 125
    succeeds(convene("up", "--name", "mine"))
    succeeds(convene("down", "mine"))


def test_of_simultaneous_starts_under_one_name_one_succeeds():
    starts = [Background("up", "-H", HOST_LIST) for _ in range(8)]
    statuses = sorted(start.wait() for start in starts)
    while convene("down").returncode == 0:
        pass
    assert statuses == [0] + [125] * 7


def test_a_host_with_two_pools_of_one_name_does_not_choose():
    succeeds(convene("up", "--name", "twin", "-H", "node1"))
    succeeds(on("node2", CONVENE, "up", "--name", "twin", "-H", "node1"))
    result = on("node1", CONVENE, "run", "--pool", "twin", "true")
    for host in "node0", "node2":
        succeeds(on(host, CONVENE, "down", "twin"))
    assert result.returncode == 125
    assert all(word in result.stderr for word in ("two pools", "node0", "node2"))


def test_a_missing_pool_is_traced_to_the_variable_that_names_it():
    by_variable = run("true", env={"CONVENE_POOL": "gone"})
    assert "no pool 'gone' on node0, though CONVENE_POOL names it\n" in by_variable.stderr
    assert "no pool 'gone' on node0\n" in run("--pool", "gone", "true").stderr


def test_an_empty_word_names_no_job_and_no_pool():
    job = Background("run", "--name", "a", "-n", 1, "sh", "-c", f"echo ready; {WAIT_FOR_GO}")
    job.await_output("ready")
    for command in ("kill", "down", "drain -H node0", "grow -H node1", "hosts", "wait a", "attach",
                    "logs", "status", "why", "top", "kvs", "peers"):
        result = convene(*command.split(), "")
        assert result.returncode == 125 and "was given an empty word" in result.stderr, command
    assert "was given an empty word" in convene("exec", "", 0, "true").stderr
    Path("go").touch()
    assert job.wait() == 0


def test_a_pool_lets_go_of_the_directory_that_it_was_started_in():
    script("rsh", 'exec ssh "$@"')
    succeeds(convene("up", "-H", HOST_LIST, "--rsh", "./rsh", "--fanout", 1))
    directories = {os.readlink(f"/proc/{pid}/cwd") for pid, name in processes().items()
                   if name.startswith("convene") and host_of(pid) == "node0"}
    succeeds(convene("down"))
    assert directories == {"/"}


def test_a_pool_that_lacks_a_host_does_not_stay():
    result = convene("up", "-H", "node1,nowhere")
    assert result.returncode == 125 and "nowhere" in result.stderr


@pytest.mark.parametrize("words, says", [(("-n", 7), "can never fit"),
                                         (("-n", 7, "--detach"), "can never fit"),
                                         (("-n", 7, "--array", "1-500"), "can never fit"),
                                         (("-H", "node1:1,node2:3"), "can never fit"),
                                         (("-H", "node7"), "node7 is not in pool default")])
def test_a_job_that_can_never_run_is_refused(pool, words, says):
    result = run(*words, "true")
    assert (result.returncode, result.stdout) == (125, "")
    [message] = result.stderr.splitlines()
    assert says in message


def test_jobs_queue_in_order(pool):
    note = "[ $CONVENE_RANK != 0 ] || echo $0 >>order"
    detach("-n", 5, "sh", "-c", f"{WAIT_FOR_GO}; {note}", "first")
    detach("-n", 6, "sh", "-c", note, "large")
    detach("-n", 1, "sh", "-c", note, "small")
    late = run("-n", 1, "--timeout", 0.3, "true")
    assert late.returncode == 124 and "waited for free slots" in late.stderr
    Path("go").touch()
    assert succeeds(convene("wait", "--all")) == ""
    assert Path("order").read_text().split() == ["first", "large", "small"]


def test_ctrl_z_holds_for_a_job_that_is_still_queued(pool):
    def rank_states():
        pids = [rank["pid"] for rank in status_of("second")["ranks"] if rank["pid"]]
        return [Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] for pid in pids]

    detach("-n", 6, "sh", "-c", WAIT_FOR_GO)
    job = Background("run", "--name", "second", "-n", 3, "sleep", 600,
                     preexec_fn=os.setpgrp)
    wait_until(lambda: "second" in succeeds(convene("ps")), "the job to queue")
    job.signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(job.process.pid, os.WUNTRACED)[1])
    Path("go").touch()
    wait_until(lambda: rank_states() == ["T"] * 3, "the ranks to start and stop")
    job.signal(signal.SIGCONT)
    wait_until(lambda: rank_states() == ["S"] * 3, "the ranks to go on")
    job.signal(signal.SIGTERM)
    assert job.wait() == 143


@pytest.mark.quick
def test_a_detached_job_can_be_followed_and_waited_for(pool):
    job = detach("--name", "sim", "-n", 1, "-H", "node1", "sh", "-c",
                 f"echo early; {WAIT_FOR_GO}; echo late; echo oops >&2; exit 4")
    follower, waiter = Background("logs", "-f", "sim"), Background("wait", job)
    follower.await_output("early")
    assert waiter.process.poll() is None
    Path("go").touch()
    assert (waiter.wait(), follower.wait()) == (4, 0)
    assert f"job {job} failed: rank 0 on node1" in waiter.stderr
    assert follower.stdout == "early\nlate\n" and follower.stderr.startswith("oops\n")

    succeeds(convene("down"))
    assert convene("wait", "sim").returncode == 4
    assert convene("logs", job).stdout == "early\nlate\n"


def test_waiting_for_all_tells_of_each_failure_once(pool):
    failed = detach("-n", 2, "sh", "-c", "exit 6")
    assert convene("wait", failed).returncode == 6
    detach("-n", 2, "true")
    result = convene("wait", "--pool", "default", "--all")
    assert result.returncode == 6 and failed in result.stderr and "1 of 2 jobs" in result.stderr
    detach("-n", 1, "--max-restarts", 1, "sh", "-c", "[ $CONVENE_ATTEMPT = 1 ]")
    assert succeeds(convene("wait", "--all")) == ""


def test_a_job_that_is_not_detached_can_be_waited_for_but_has_no_log(pool):
    job = Background("run", "--name", "mine", "-n", 1, "sh", "-c",
                     f"echo ready; {WAIT_FOR_GO}; exit 2")
    job.await_output("ready")
    assert "--detach" in convene("logs", "mine").stderr
    Path("go").touch()
    assert job.wait() == convene("wait", "mine").returncode == 2
    assert convene("wait", "other").returncode == 125


def test_detaching_needs_a_place_for_the_log(pool):
    result = run("--detach", "-n", 1, "touch", "ran", env={"XDG_STATE_HOME": "/proc/none"})
    assert result.returncode == 125 and "XDG_STATE_HOME" in result.stderr
    assert not Path("ran").exists()


def test_down_ends_the_jobs(pool):
    running = detach("sh", "-c", "echo ready; exec sleep 600")
    queued = detach("touch", "ran")
    await_log(running, "ready", 6)
    succeeds(convene("down"))
    assert [convene("wait", job).returncode for job in (running, queued)] == [143, 143]
    assert not Path("ran").exists()


def test_a_lost_host_fails_only_its_own_jobs(pool):
    jobs = {host: detach("-H", host, "sh", "-c", f"echo ready; {WAIT_FOR_GO}") for host in HOSTS}
    for job in jobs.values():
        await_log(job, "ready", 2)
    os.kill(daemon_on("node1"), signal.SIGKILL)
    lost = convene("wait", jobs["node1"])
    assert lost.returncode == 125 and "node1" in lost.stderr
    Path("go").touch()
    succeeds(convene("wait", jobs["node0"], jobs["node2"]))


def test_daemons_hold_no_more_after_10000_jobs_than_after_100(pool):
    def holdings():
        daemons = [daemon_on(host) for host in HOSTS]
        kib = [int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
               for pid in daemons]
        return kib, [len(os.listdir(f"/proc/{pid}/fd")) for pid in daemons]

    def sweep(indices):  # quicker with no environment to pass on
        succeeds(execute("env", "-i", CONVENE, "run", "--pool", "default", "--array", indices,
                         "/bin/true", timeout=5 * PATIENCE))

    sweep("1-100")
    memory, descriptors = holdings()
    sweep("1-10000")
    wait_until(lambda: all(now <= then for now, then in zip(holdings()[1], descriptors)),
               "descriptors to be closed")
    # The allocator keeps some of what it once had. At the root that includes half a second of
    # frames that await acknowledgement, which is up to 2 MB in an optimised build.
    root, *others = (now - then for now, then in zip(holdings()[0], memory))
    assert root < 2500 and max(others) < 1000


@pytest.mark.quick
@pytest.mark.parametrize("where", ["pool", "own tree"])
def test_an_array_ends_with_the_indices_to_run_again(request, where):
    hosts = request.getfixturevalue("pool") or () if where == "pool" else ("-H", HOST_LIST)
    program = "echo $CONVENE_ARRAY_INDEX; case $CONVENE_ARRAY_INDEX in 3|7|8|9) exit 5; esac"
    result = run(*hosts, "--array", "1-100", "sh", "-c", program)
    assert result.returncode == 5
    assert sorted(map(int, result.stdout.split())) == list(range(1, 101))
    assert "convene: index 3: rank 0 on node" in result.stderr
    assert result.stderr.endswith("4 of 100 jobs failed; to run them again: --array 3,7-9\n")
    again = run(*hosts, *result.stderr.split()[-2:], "printenv", "CONVENE_ARRAY_INDEX")
    assert sorted(succeeds(again).split()) == ["3", "7", "8", "9"]


def test_a_detached_array_is_waited_for_and_killed_as_a_whole(pool):
    short = detach("--array", "1-200", "printenv", "CONVENE_ARRAY_INDEX")
    succeeds(convene("wait", short))
    assert len(set(succeeds(convene("logs", short)).split())) == 200
    long = detach("--name", "sweep", "--array", "1-200", "sh", "-c", "echo ready; exec sleep 600")
    await_log(long, "ready", 6)
    succeeds(convene("kill", "sweep"))
    assert convene("wait", long).returncode == 143
    assert convene("logs", long).stderr.endswith("--array 1-200\n")
    assert status_of(long)["cause"]["kind"] == "killed"


def test_a_detached_array_is_shown_and_signalled_as_a_whole(pool):
    array = detach("--name", "sweep", "--array", "1-5", "sh", "-c",
                   "case $CONVENE_ARRAY_INDEX in 1) exit 0;; 2) exit 4;; esac; "
                   "trap 'exit 0' USR1; echo ready; while :; do sleep 600 & wait; done")
    await_log(array, "ready", 3)
    tally = {"jobs": 5, "running": 3, "succeeded": 1, "failed": 1}
    wait_until(lambda: status_of(array)["array"] == tally, "the tally")
    for words in [array], ["sweep"], []:
        shown = status_of(*words)
        assert (shown["id"], shown["state"], shown["shown_index"]) == (array, "running", 3)
        assert shown["submitted_at"] <= shown["started_at"]
    assert "2 of 5 jobs done, 3 running, 1 failed" in succeeds(convene("why", "--no-stacks", array))
    assert len(json.loads(succeeds(convene("top", "--json", array)))) == 3
    succeeds(convene("kill", "-s", "USR1", array))
    waited = convene("wait", array)
    assert waited.returncode == 4 and re.search("--array 2|ends with the indices", waited.stderr)
    assert convene("logs", array).stderr.endswith("--array 2\n")
    for word in array, "sweep":
        shown = status_of(word)
        assert (shown["state"], shown["exit_status"], shown["shown_index"]) == ("failed", 4, 2)
        assert [rank["exit_code"] for rank in shown["ranks"]] == [4]


@pytest.mark.parametrize("ending, status", [("go", 0), ("kill", 143)])
def test_a_detached_jobs_id_follows_its_restarts(pool, ending, status):
    job = detach("-n", 1, "--max-restarts", 5, "sh", "-c",
                 f"[ $CONVENE_ATTEMPT = 1 ] || exit 3; echo ready; {WAIT_FOR_GO}")
    await_log(job, "ready")
    wait_until(lambda: status_of(job)["state"] == "running", "the second attempt")
    assert status_of(job)["attempts"] == 2
    if ending == "kill":
        succeeds(convene("kill", job))
    Path("go").touch()
    assert convene("wait", job).returncode == status == status_of(job)["exit_status"]


def test_a_name_means_its_latest_job_whether_or_not_that_was_detached(pool):
    convene("wait", detach("--name", "sim", "-n", 1, "false"))
    succeeds(run("--name", "sim", "-n", 1, "true"))
    assert convene("wait", "sim").returncode == status_of("sim")["exit_status"] == 0


@pytest.mark.parametrize("how", [["--detach"], []])
def test_waiting_on_a_pool_ignores_the_names_of_other_jobs(pool, how):
    run(*how, "--name", "sim", "-n", 1, "false")
    convene("wait", "sim")
    succeeds(run("--name", "sim", "-n", 1, "true", env={"CONVENE_POOL": ""}))
    assert convene("wait", "--pool", "default", "sim").returncode == 1
    assert "no job 'sim' in pool other" in convene("wait", "--pool", "other", "sim").stderr
    listed = json.loads(succeeds(convene("ps", "-a", "--json")))
    assert [job["pool"] for job in listed] == ["default", None]


def test_a_name_that_two_arrays_have_is_not_guessed_at(pool):
    first, second = (detach("--array", "1-20", "sleep", 600) for _ in range(2))
    result = convene("kill", "sleep")
    assert result.returncode == 125
    assert result.stderr.splitlines() == [
        "convene: 2 jobs are named 'sleep'; give the id of one:",
        f"convene:   array {first} (sleep)", f"convene:   array {second} (sleep)"]


def test_two_arrays_of_one_name_are_told_apart(pool):
    first, second = (detach("--array", indices, "sh", "-c", "echo ready; exec sleep 600")
                     for indices in ("1-2", "3-5"))
    await_log(first, "ready", 2)
    await_log(second, "ready", 3)
    assert len(json.loads(succeeds(convene("top", "--json", first)))) == 2
    succeeds(convene("kill", first))
    assert len(json.loads(succeeds(convene("top", "--json", second)))) == 3


@pytest.mark.parametrize("where", ["pool", "own daemons"])
def test_an_array_that_is_not_detached_is_killed_by_its_name(request, where):
    if where == "pool":
        request.getfixturevalue("pool")
    array = Background("run", "-H", "node0:2,node1:2", "--name", "sweep", "--array", "1-200",
                       "sh", "-c", "echo ready; exec sleep 600")
    array.await_output("ready", 4)
    assert "0 of 200 jobs done, 4 running" in succeeds(convene("status", "sweep"))
    succeeds(convene("kill", "sweep"))
    assert array.wait() == 143
    assert array.stderr.count("`convene kill`") == 1 and array.stderr.endswith("--array 1-200\n")


@pytest.mark.parametrize("where, ending, status", [
    ("pool", "go", 7), ("own daemons", "go", 7), ("pool", "kill", 143), ("pool", "down", 143),
    ("pool", "launcher dies", 125)])
def test_waiting_by_name_follows_the_restarts_of_a_job_that_is_not_detached(
        request, where, ending, status):
    if where == "pool":
        request.getfixturevalue("pool")
    job = Background("run", "--name", "sim", "-n", 1, "--max-restarts", 2, "sh", "-c",
                     f"echo ready; {WAIT_FOR_GO}; exit $((5 + CONVENE_ATTEMPT))")
    job.await_output("ready")
    waiter = Background("wait", "sim")
    wait_until(lambda: is_watching(waiter), "the waiter to watch")
    if ending == "go":
        Path("go").touch()
    elif ending == "launcher dies":
        job.signal(signal.SIGKILL)
    else:
        succeeds(convene(ending))
    assert waiter.wait() == status
    assert job.wait() == (-signal.SIGKILL if ending == "launcher dies" else status)


def test_an_array_uses_each_slot_and_no_more():
    job = Background("run", "-H", "node1:2,node2:2", "-n", 2, "--array", "0-999999999", "--label",
                     "sh", "-c", "echo ready; exec sleep 600")
    job.await_output("ready", 4)
    job.signal(signal.SIGTERM)
    assert job.wait() == 143
    assert sorted(job.stdout.split("\n")[:-1]) == [f"[{i}.{r}] ready" for i in "01" for r in "01"]
    assert job.stderr.endswith("--array 0-999999999\n")


def test_no_job_of_an_array_starts_after_an_interrupt():
    """The signal comes while the launcher's latest submissions may still be unconfirmed."""
    program = "echo $CONVENE_ARRAY_INDEX; [ $CONVENE_ARRAY_INDEX = 0 ] && kill $0; exec sleep 600"
    for _ in range(15):
        result = execute("sh", "-c", 'exec "$@" $$', "sh", CONVENE, "run", "-H",
                         "node0:2", "--array", "0-9999", "sh", "-c", program)
        assert result.returncode == 143 and set(result.stdout.split()) <= {"0", "1"}


def test_an_arrays_jobs_have_their_own_files_restarts_and_reports():
    program = ("echo $CONVENE_ARRAY_INDEX.$CONVENE_ATTEMPT; "
               "[ $CONVENE_ARRAY_INDEX.$CONVENE_ATTEMPT != 2.0 ]")
    result = run("--array", "1-3", "--output", "out", "--max-restarts", 1, "--report", "report",
                 "sh", "-c", program)
    assert result.returncode == 0
    assert [Path(f"out/{i}.0.out").read_text() for i in "123"] == ["1.0\n", "2.0\n2.1\n", "3.0\n"]
    jobs = json.loads(Path("report").read_text())["jobs"]
    assert {job["index"]: job["attempts"] for job in jobs} == {1: 1, 2: 2, 3: 1}


def test_an_arrays_timeout_is_for_each_job():
    result = run("-H", "node0:2", "--array", "1-3", "--timeout", 0.2, "sleep", 600)
    assert result.returncode == 124 and result.stderr.count("timed out after 0.2 s\n") == 3


def test_many_failed_jobs_do_not_flood_the_screen():
    result = run("--array", "1-200", "false")
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 11


def test_an_array_shows_its_progress_on_a_terminal():
    with Terminal(CONVENE, "run", "-H", "node0:2", "--array", "1-5", "sh", "-c",
                  f"[ $CONVENE_ARRAY_INDEX -lt 4 ] || {WAIT_FOR_GO}") as terminal:
        terminal.expect("3 of 5 jobs done, 2 running")
        Path("go").touch()
        assert terminal.wait() == 0
