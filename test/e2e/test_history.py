"""Finished jobs under `convene ps -a`."""
import fcntl
import json
import os
import re
import resource
import time
from pathlib import Path

import pytest

import harness
from harness import HOST_LIST, convene, run, succeeds

pytestmark = pytest.mark.quick
FILE_BYTES = 512 * 1024


@pytest.fixture
def history():
    path = Path(os.environ["XDG_STATE_HOME"]) / "convene/history.jsonl"
    path.parent.mkdir()
    return path


def finished(**options):
    return json.loads(succeeds(convene("ps", "-a", "--json", **options)))


def names(**options):
    return [job["name"] for job in finished(**options)]


def test_a_job_stays_listed_with_its_cause_and_times():
    before = time.time() * 1000 - 1000
    succeeds(run("-n", 3, "-H", HOST_LIST, "--name", "good", "true"))
    run("-n", 3, "-H", HOST_LIST, "sh", "-c", "[ $CONVENE_RANK != 2 ] || exit 7")
    good, bad = finished()
    assert (good["name"], good["state"], good["size"]) == ("good", "succeeded", 3)
    assert (good["exit_status"], good["cause"]) == (0, None)
    assert (bad["state"], bad["exit_status"], bad["cause"]["kind"]) == ("failed", 7, "rank_failed")
    assert before < good["submitted_at"] <= good["started_at"] <= good["ended_at"]
    assert "rank 2 on node2" in succeeds(convene("ps", "-a"))
    assert "rank 2 on node2" in succeeds(convene("status", bad["id"]))
    assert "succeeded after" in succeeds(convene("why", "good"))
    for command in "kill", "kvs", "top":
        assert re.search("no longer running\n.*succeeded after", convene(command, "good").stderr)
    assert succeeds(convene("ps", "--json")) == "[]\n"


def ranks_of(job):
    return [(rank["rank"], rank["host"], rank["state"], rank["exit_code"])
            for rank in json.loads(succeeds(convene("status", "--json", job)))["ranks"]]


def test_a_finished_job_keeps_its_ranks():
    run("-n", 4, "-H", "node2,node1", "--keep-going", "sh", "-c", "exit $((CONVENE_RANK / 3 * 7))")
    assert ranks_of("sh") == [(0, "node2", "exited", 0), (1, "node2", "exited", 0),
                              (2, "node1", "exited", 0), (3, "node1", "failed", 7)]
    assert succeeds(convene("status", "sh")).splitlines()[-1].split() == [
        "failed", "1", "3", "node1", "7"]


def test_ranks_of_a_host_that_never_started_have_no_exit_code():
    run("-H", "nowhere", "true")
    assert ranks_of("true") == [(0, "nowhere", "lost", None)]


def test_ranks_whose_program_never_started_have_no_exit_code():
    run("-n", 2, "absent")
    assert ranks_of("absent") == [(0, "node0", "unknown", None), (1, "node0", "unknown", None)]


def test_a_finished_arrays_name_stands_for_the_job_that_failed():
    run("-H", "node0:1", "--name", "sweep", "--array", "1-12", "--max-restarts", 1, "sh", "-c",
        "case $CONVENE_ARRAY_INDEX.$CONVENE_ATTEMPT in 1.0) exit 3;; 2.*) exit 4;; "
        "12.0) exit 5;; esac")
    assert convene("wait", "sweep").returncode == 4
    assert "\nindex 2 is job " in succeeds(convene("status", "sweep"))
    assert "index 12: rank 0" in succeeds(convene("ps", "-a"))
    succeeds(run("--name", "sweep", "--array", "2", "true"))
    succeeds(convene("wait", "sweep"))


def test_jobs_of_one_moment_are_listed_by_number(history):
    history.write_text("".join(json.dumps({"version": 1, "id": each, "submitted_at": 1}) + "\n"
                               for each in ["x.10", "x.9", "x"]))
    assert [job["id"] for job in finished()] == ["x", "x.9", "x.10"]


def test_a_record_stays_small_however_many_hosts_the_job_had(history):
    run("-H", "unreachable-host-[0-1999]", "--rsh", "false", "true")
    ranks = ranks_of("true")
    assert (len(ranks), ranks[0][1], ranks[-1][1]) == (2000, "unreachable-host-0", None)
    assert history.stat().st_size < 20 * 1024


def test_ranks_that_a_record_lacks_or_invents_do_no_harm(history):
    history.write_text(json.dumps({"version": 1, "id": "x", "size": 2,
                                   "exits": [{"ranks": "1-99", "exit_code": 0}]}))
    assert ranks_of("x") == [(0, None, "unknown", None), (1, None, "exited", 0)]


def test_damage_costs_only_the_damaged_lines(history):
    run("-n", 1, "--name", "first", "true")
    whole = history.read_bytes()
    history.write_bytes(whole + b'\0\xff\n[1]\n' + b"[" * 100000
                        + b'\n{"version": 2, "id": "new"}\n' + whole[:-20])
    run("-n", 1, "--name", "second", "true")
    assert names() == ["first", "second"]


def test_many_writers_at_the_size_limit_lose_nothing(history):
    history.with_name("history.old.jsonl").write_text('{"version": 1, "id": "x", "name": "oldest"}')
    history.write_bytes(b"\n" * (FILE_BYTES - 3000))
    launchers = [harness.Background("run", "-n", 1, "--name", number, "true", "x" * 100000)
                 for number in range(20)]
    assert [launcher.wait() for launcher in launchers] == [0] * 20
    succeeds(run("-n", 1, "--name", 20, "true"))
    assert sorted(names()) == sorted(map(str, range(21)))
    assert sum(path.stat().st_size for path in history.parent.iterdir()) < FILE_BYTES + 20 * 2048


def test_a_stuck_writer_holds_up_no_job(history):
    with history.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        succeeds(run("-n", 1, "true"))
    assert names() == ["true"]


def test_the_default_directory_is_under_home(tmp_path):
    env = {"XDG_STATE_HOME": "relative", "HOME": str(tmp_path)}
    run("-n", 1, "true", env=env)
    assert (tmp_path / ".local/state/convene/history.jsonl").stat().st_mode & 0o777 == 0o600
    assert names(env=env) == ["true"]


@pytest.mark.parametrize("mount", ["ro", "size=4k"], ids=["read_only", "full"])
def test_an_unwritable_home_never_fails_a_job(mount, history):
    script = f"""mount -t tmpfs -o {mount} none "$0" || exit 1
                 head -c 4096 /dev/zero 2>/dev/null >"$0/filler"
                 "$1" run -n 1 echo ran 2>&1 && "$1" ps -a --json 2>&1"""
    result = harness.execute("unshare", "-m", "sh", "-c", script, history.parent, harness.CONVENE)
    assert (result.returncode, result.stdout) == (0, "ran\n[]\n"), result.stderr


def test_a_file_size_limit_or_a_pipe_never_fails_a_job(history):
    history.write_bytes(b"\n" * 100000)
    succeeds(run("-n", 1, "true",
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))))
    history.unlink()
    os.mkfifo(history)
    succeeds(run("-n", 1, "true"))
    assert names() == []
