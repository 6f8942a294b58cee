"""Detached jobs, their logs, and attaching to jobs."""
import json
import os
import resource
import signal
import time
from pathlib import Path

import pytest

from harness import (CONVENE, HOST_LIST, Background, await_recorder, convene, daemon_on, execute,
                     processes, run, succeeds, wait_until)
from pools import WAIT_FOR_GO, await_log, detach, status_of
from terminal import Terminal

WEEK = 7 * 24 * 3600 * 1000


def logs_directory():
    return Path(os.environ["XDG_STATE_HOME"], "convene/logs")


@pytest.mark.quick
def test_a_job_is_detached_without_a_pool_and_outlives_the_login():
    with Terminal("sh", "-c", f"{CONVENE} run --detach --name sim -H {HOST_LIST} --label --report "
                  f"report sh -c 'echo early; {WAIT_FOR_GO}; echo late'; echo submitted; "
                  "sleep 600") as terminal:
        terminal.expect("submitted")
    viewer = Background("attach", "sim")
    viewer.await_output("early", 3)
    viewer.signal(signal.SIGINT)
    assert viewer.wait() == -signal.SIGINT and status_of("sim")["state"] == "running"
    Path("go").touch()
    assert sorted(succeeds(convene("attach", "sim")).splitlines()) == [
        f"[{rank}] {word}" for rank in range(3) for word in ("early", "late")]
    assert json.loads(Path("report").read_text())["state"] == "succeeded"


def test_a_host_that_cannot_be_started_is_an_error_of_the_command_itself():
    result = run("--detach", "-H", "node1,nowhere", "true")
    assert (result.returncode, result.stdout) == (125, "") and "nowhere" in result.stderr


@pytest.mark.quick
def test_attaching_to_a_job_in_the_foreground_shows_it_from_its_start():
    job = Background("run", "-H", "node1", "sh", "-c", f"seq 3; {WAIT_FOR_GO}; echo end; exit 6")
    job.await_output("3")
    leaver, viewer = Background("attach"), Background("attach")
    for each in leaver, viewer:
        each.await_output("3")
    leaver.signal(signal.SIGKILL)
    leaver.wait()
    Path("go").touch()
    assert (job.wait(), viewer.wait()) == (6, 6)
    assert viewer.stdout == job.stdout == "1\n2\n3\nend\n" and viewer.stderr == job.stderr


def test_a_viewer_that_has_stalled_holds_up_no_job_and_is_told_what_it_missed():
    job = Background("run", "-n", 1, "sh", "-c", f"echo up; {WAIT_FOR_GO}; head -c 60M /dev/zero")
    job.await_output("up")
    viewer = Background("attach")
    viewer.await_output("up")
    viewer.signal(signal.SIGSTOP)
    Path("go").touch()
    wait_until(lambda: len(job.stdout) == 3 + (60 << 20), "all of the output")
    viewer.signal(signal.SIGCONT)
    assert (job.wait(), viewer.wait()) == (0, 0)
    assert len(viewer.stdout) + int(viewer.stderr.split()[1]) == len(job.stdout)


@pytest.mark.parametrize("where", ["pool", "own daemons"])
def test_a_log_is_whole(request, where):
    if where == "pool":
        request.getfixturevalue("pool")
    job = detach("-n", 1, "seq", 5000000)
    succeeds(convene("wait", job))
    assert succeeds(convene("logs", job)) == succeeds(execute("seq", 5000000))


def test_old_logs_go_but_never_a_failure_that_nobody_has_been_told_of():
    succeeds(convene("up", "--name", "a"))
    failed = detach("--pool", "a", "-n", 1, "sh", "-c", "echo evidence; exit 3")
    wait_until(lambda: status_of(failed)["state"] == "failed")
    succeeds(convene("down", "a"))
    logs = logs_directory()
    stored = json.loads((logs / failed / "job.json").read_text())
    long_ago = stored["submitted_at"] - 2 * WEEK
    (logs / failed / "job.json").write_text(
        json.dumps({**stored, "submitted_at": long_ago, "ended_at": long_ago}))
    for number in range(1, 1151):
        time = long_ago + number + (2 * WEEK - 10000 if number > 1100 else 0)
        (logs / f"old.{number}").mkdir()
        (logs / f"old.{number}/job.json").write_text(json.dumps(
            {**stored, "pool": "b", "submitted_at": time, "ended_at": time,
             "outcome": {"status": 0, "kind": "", "message": ""}}))
    (logs.parent / "logs-checked").unlink()
    latest = detach("-n", 1, "true")
    wait_until(lambda: "convened" not in processes().values(), "the recorder to finish")
    assert set(os.listdir(logs)) == {failed, latest, *(f"old.{n}" for n in range(101, 1151))}
    assert convene("wait", "--all", "--pool", "a").returncode == 3
    assert convene("logs", failed).stdout == "evidence\n"


def test_a_full_disk_costs_a_job_its_log_and_nothing_else(tmp_path, monkeypatch):
    (disk := tmp_path / "disk").mkdir()
    succeeds(execute("mount", "-t", "tmpfs", "-o", "size=256k", "none", disk))
    monkeypatch.setenv("XDG_STATE_HOME", str(disk))
    try:
        succeeds(convene("up"))
        job = detach("--pool", "default", "-n", 1, "sh", "-c", "seq 1000000; touch finished")
        waited = [convene("wait", job), convene("wait", job), convene("wait", "--all")]
        shown = convene("logs", job)
    finally:
        convene("down")
        execute("umount", "-l", disk)
    assert Path("finished").exists() and [each.returncode for each in waited] == [125] * 3
    for each in *waited, shown:
        assert "bytes of output could not be written" in each.stderr and "No space" in each.stderr
    assert shown.stdout.startswith("1\n2\n")


def test_a_recorder_that_is_killed_ends_no_job_and_hides_no_loss(pool):
    chatty = detach("-n", 3, "sh", "-c", f"echo ready; {WAIT_FOR_GO}; seq 900000; touch finished")
    queued = detach("echo", "logged")
    await_log(chatty, "ready", 3)
    recorder = await_recorder()
    os.kill(recorder, signal.SIGKILL)
    wait_until(lambda: recorder not in processes())
    Path("go").touch()
    waited = convene("wait", chatty)
    assert waited.returncode == 125 and "bytes of output are not in its log" in waited.stderr
    assert Path("finished").exists()
    assert succeeds(convene("attach", queued)) == "logged\n" * 6


def test_the_jobs_of_a_root_that_is_killed_count_as_failures(pool):
    running, queued = detach("sh", "-c", "echo ready; exec sleep 600"), detach("true")
    await_log(running, "ready", 6)
    wait_until((logs_directory() / queued / "job.json").exists)
    waiter = Background("wait", running)
    os.kill(daemon_on("node0"), signal.SIGKILL)
    assert waiter.wait() == convene("wait", queued).returncode == 125
    assert "2 of 2 jobs failed" in convene("wait", "--all").stderr


def test_a_job_whose_launcher_was_killed_does_not_leave_its_name_to_an_older_one(pool):
    succeeds(run("--name", "sim", "-n", 1, "true"))
    job = Background("run", "--name", "sim", "-n", 1, "sh", "-c", "echo ready; exec sleep 600")
    job.await_output("ready")
    job.signal(signal.SIGKILL)
    job.wait()
    assert [convene("wait", "sim").returncode for _ in range(2)] == [125, 125]


def test_a_job_can_submit_its_successor(pool):
    Path("link").write_text(f'echo $1 >>links; [ $1 = 5 ] || {CONVENE} run --detach -n 1 sh link '
                            '$(($1 + 1))')
    detach("-n", 1, "sh", "link", 1)
    succeeds(convene("wait", "--all"))
    assert Path("links").read_text().split() == list("12345")


def test_waiting_by_name_follows_a_restart_after_a_lost_host():
    job = Background("run", "-H", HOST_LIST, "--name", "sim", "--max-restarts", 1, "sh", "-c",
                     "echo ready; [ $CONVENE_ATTEMPT = 1 ] || exec sleep 600")
    job.await_output("ready", 3)
    waiter = Background("attach", "sim")
    waiter.await_output("ready", 3)
    os.kill(daemon_on("node1"), signal.SIGKILL)
    assert (waiter.wait(), job.wait(), convene("wait", "sim").returncode) == (0, 0, 0)


def test_two_queued_jobs_cannot_have_one_output_directory(pool):
    detach("sh", "-c", WAIT_FOR_GO)
    first = detach("-n", 1, "--output", "out", "echo", "first")
    second = run("--detach", "-n", 1, "--output", "./out/", "echo", "second")
    Path("go").touch()
    succeeds(convene("wait", first))
    assert second.returncode == 125 and "another job" in second.stderr
    assert Path("out/0.out").read_text() == "first\n"


def test_one_job_of_an_array_is_waited_for_and_killed_by_its_id(pool):
    array = detach("--array", "1-2", "--max-restarts", 3, "sh", "-c",
                   f"echo ready; {WAIT_FOR_GO}")
    await_log(array, "ready", 2)
    jobs = {job["index"]: job["id"] for job in json.loads(succeeds(convene("ps", "--json")))}
    succeeds(convene("kill", jobs[1]))
    assert status_of(array)["array"] == {"jobs": 2, "running": 1, "succeeded": 0, "failed": 1}
    Path("go").touch()
    assert convene("wait", array).returncode == convene("wait", jobs[1]).returncode == 143
    assert jobs[None] == array and convene("logs", array).stderr.endswith("--array 1\n")


def test_an_abort_with_code_0_hides_no_failure_of_an_array():
    aborts = r"""printf 'cmd=init pmi_version=1 pmi_subversion=1\ncmd=abort exitcode=0\n' >&$PMI_FD
                 sleep 600"""
    result = run("-H", "node0:1", "--array", "1-2", "bash", "-c",
                 f"[ $CONVENE_ARRAY_INDEX = 2 ] && exit 3; {aborts}")
    assert result.returncode == 3 and "aborted the job with code 0" in result.stderr


def test_an_older_job_does_not_pass_for_one_of_a_silent_pool(pool):
    succeeds(run("--name", "x", "-n", 1, "true"))
    os.kill(root := daemon_on("node0"), signal.SIGSTOP)
    waited = convene("wait", "x")
    os.kill(root, signal.SIGCONT)
    assert waited.returncode == 125 and "is silent" in waited.stderr


def test_waiting_for_all_needs_a_pool_once_all_has_been_told(pool):
    detach("-n", 1, "true")
    succeeds(convene("wait", "--all"))
    succeeds(convene("down"))
    assert "there is no pool" in convene("wait", "--all").stderr


def test_a_recorders_end_fails_a_job_with_a_report_and_stops_an_array(pool):
    job = detach("-n", 1, "--report", "report", "sh", "-c", WAIT_FOR_GO)
    array = detach("--array", "1-100", "sh", "-c", f"touch ran$CONVENE_ARRAY_INDEX; {WAIT_FOR_GO}")
    wait_until(Path("ran5").exists)
    recorder = await_recorder()
    os.kill(recorder, signal.SIGKILL)
    wait_until(lambda: status_of(array)["state"] == "ending")
    Path("go").touch()
    waited = convene("wait", job, array)
    assert "report or its files are incomplete" in waited.stderr and "2 of 2 jobs" in waited.stderr
    assert len(list(Path().glob("ran*"))) == 5


def test_a_recorder_that_is_short_of_descriptors_fails_only_the_jobs_that_need_more(pool):
    first = detach("-n", 1, "sh", "-c", f"echo ready; {WAIT_FOR_GO}; echo late")
    await_log(first, "ready")
    recorder = await_recorder()
    held = len(os.listdir(f"/proc/{recorder}/fd"))
    resource.prlimit(recorder, resource.RLIMIT_NOFILE, (held + 2, held + 2))
    greedy = detach("-n", 1, "--output", "out", "--tee", "--report", "report", "seq", 100000)
    assert convene("wait", greedy).returncode == 125
    Path("go").touch()
    assert succeeds(convene("attach", first)) == "ready\nlate\n"


def test_a_failed_job_of_an_array_is_found_while_the_array_goes_on(pool):
    array = detach("--array", "1-2", "sh", "-c", "echo $CONVENE_JOB >$CONVENE_ARRAY_INDEX.id; "
                   f"[ $CONVENE_ARRAY_INDEX = 1 ] && exit 3; {WAIT_FOR_GO}")
    wait_until(lambda: "status 3" in convene("logs", array).stderr)
    wait_until(lambda: convene("wait", Path("1.id").read_text().strip()).returncode == 3)


def test_a_slurm_id_stands_for_all_its_runs_and_a_name_hides_no_failure(pool):
    for status in 3, 0:
        job = detach("--name", "x", "sh", "-c", f"exit {status}", env={"SLURM_JOB_ID": "4711"})
        wait_until(lambda: status_of(job)["exit_status"] == status)
    by_name = convene("wait", "x")
    assert by_name.returncode == 0 and "an earlier job of that name has failed" in by_name.stderr
    assert convene("wait", 4711).returncode == 3


def test_a_detached_jobs_files_follow_its_own_umask(pool):
    for mask, mode in (0o077, 0o600), (0o002, 0o664):
        succeeds(convene("wait", detach("-n", 1, "--output", mask, "echo", umask=mask)))
        assert Path(f"{mask}/0.out").stat().st_mode & 0o777 == mode


def test_waiting_for_all_counts_a_job_that_left_no_log_when_its_pool_died(pool, tmp_path):
    detach("sleep", 600, env={"XDG_STATE_HOME": str(tmp_path)})
    waiter = Background("wait", "--all")
    time.sleep(1)  # nothing shows that it has begun to wait
    os.kill(daemon_on("node0"), signal.SIGKILL)
    assert waiter.wait() == 125 and "failed: lost the daemon" in waiter.stderr
