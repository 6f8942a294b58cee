"""--timeout, --keep-going, --max-restarts and --report, and what is said of failed ranks."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import HOST_LIST, PYTHON, Background, daemon_on, run, succeeds


def report():
    return json.loads(Path("report.json").read_text())


@pytest.mark.quick
def test_a_timeout_ends_the_job():
    result = run("-H", HOST_LIST, "--timeout", 0.5, "--report", "report.json", "sleep", 600)
    assert result.returncode == 124
    assert result.stderr.startswith("convene: the job timed out after 0.5 s\n")
    assert result.stderr.count("timed out") == 1 and len(result.stderr.splitlines()) > 1
    assert report()["cause"]["kind"] == "timeout"


def test_a_job_within_its_time_says_nothing():
    assert succeeds(run("-n", 2, "--timeout", "10m", "true")) == ""


@pytest.mark.quick
def test_keep_going_lets_the_others_finish():
    job = Background("run", "-H", HOST_LIST, "--keep-going", "sh", "-c",
                     "[ $CONVENE_RANK = 1 ] && exit 5; until [ -e go ]; do sleep 0.02; done; "
                     "echo finished; exit $CONVENE_RANK")
    job.await_output("rank 1 on node1")
    Path("go").touch()
    assert job.wait() == 5
    assert job.stdout == "finished\n" * 2
    assert "rank 2 on node2 exited with status 2" in job.stderr


@pytest.mark.parametrize("others, status", [("true", 0), ("exit 4", 4), ("kill -KILL $$", 137)])
def test_with_ulfm_the_survivors_decide_the_status(others, status):
    result = run("-H", HOST_LIST, "--ulfm", "sh", "-c",
                 f"[ $CONVENE_RANK = 1 ] && kill -KILL $$; {others}")
    assert result.returncode == status
    assert re.search(r"rank 1 on node1 \(pid \d+\) was killed by SIGKILL", result.stderr)


@pytest.mark.parametrize("options", [(), ("--keep-going",)])
def test_many_ranks_that_fail_alike_get_one_folded_message(options):
    result = run("-H", HOST_LIST, "-n", 600, "--grace", 60, "--report", "report.json", *options,
                 "false")
    lines = result.stderr.splitlines()
    assert result.returncode == 1 and len(lines) <= 2 and len(result.stderr) < 400
    if options:
        assert "ranks " in lines[1] and "node0, node1, node2 exited with status 1" in lines[1]
        assert [rank["exit_code"] for rank in report()["ranks"]] == [1] * 600


def test_a_ranks_own_complaint_comes_before_convenes():
    result = run("-H", "node1", "sh", "-c", "printf 'no such input' >&2; exit 2")
    assert result.stderr.startswith("no such input\nconvene: rank 0 on node1")


def test_the_first_failed_ranks_last_words_are_quoted_from_its_file():
    result = run("-H", HOST_LIST, "--output", "out", "sh", "-c",
                 "[ $CONVENE_RANK = 2 ] || exec sleep 600; seq 1000 >&2; "
                 r"printf '\033[31mno such input\n' >&2; exit 9")
    lines = result.stderr.splitlines()
    assert result.returncode == 9 and "rank 2 on node2" in lines[0] and "out/2.err" in lines[1]
    assert lines[-2:] == ["convene:   | 1000", r"convene:   | \x1b[31mno such input"]
    assert len(lines) == 12


@pytest.mark.quick
def test_the_report_has_the_cause_and_every_rank():
    hog = "import sys; block = b'x' * 50_000_000; sys.exit(3)"
    result = run("-H", "node0,node1", "--report", "report.json", "--name", 'a "b"',
                 "-n", 1, "sleep", 600, ":", "-n", 1, PYTHON, "-c", hog)
    found = report()
    assert result.returncode == found["exit_status"] == 3
    assert (found["version"], found["name"], found["attempts"]) == (1, 'a "b"', 1)
    assert (found["cause"]["kind"], found["cause"]["rank"], found["cause"]["host"]) == (
        "rank_failed", 1, "node1")
    ended, failed = found["ranks"]
    assert (ended["host"], ended["signal"], ended["ended_by_convene"]) == ("node0", 15, True)
    assert (failed["rank"], failed["exit_code"], failed["ended_by_convene"]) == (1, 3, False)
    assert failed["peak_memory_kib"] > 45_000 and failed["wall_ms"] > 0 and failed["pid"] > 0


def test_the_report_knows_nothing_of_ranks_that_never_started():
    assert run("-n", 3, "--report", "report.json", "no-such-program").returncode == 127
    assert [(rank["pid"], rank["exit_code"], rank["wall_ms"]) for rank in report()["ranks"]] == \
        [(None, None, None)] * 3


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_report_to_a_standard_stream_keeps_what_a_batch_log_holds(stream):
    with open("log", "w") as log:
        print("earlier", file=log, flush=True)
        result = run("-n", 1, "--report", f"/dev/{stream}", "sh", "-c", f"echo ran >/dev/{stream}",
                     **{stream: log})
    *before, last = Path("log").read_text().splitlines()
    assert (result.returncode, before) == (0, ["earlier", "ran"])
    assert json.loads(last)["state"] == "succeeded"


def test_a_report_that_cannot_be_written_is_a_failure():
    result = run("-n", 1, "--report", "/dev/full", "true")
    assert result.returncode == 125 and "cannot write the report" in result.stderr


@pytest.mark.quick
@pytest.mark.parametrize("restarts, status, attempts", [(1, 7, 2), (5, 0, 3)])
def test_a_failed_job_runs_again(restarts, status, attempts):
    script = 'echo $CONVENE_ATTEMPT "$(cat)"; [ $CONVENE_ATTEMPT = 2 ] || exit 7'
    Path("input").write_text("the input")
    with open("input") as given:
        result = run("-H", "node1", "--max-restarts", restarts, "--report", "report.json",
                     "sh", "-c", script, stdin=given)
    assert result.returncode == status
    assert result.stdout.splitlines() == [f"{attempt} the input" for attempt in range(attempts)]
    assert report()["attempts"] == attempts


def test_a_job_that_lost_a_host_runs_again_on_new_daemons():
    job = Background("run", "-H", HOST_LIST, "--max-restarts", 1, "sh", "-c",
                     "echo attempt $CONVENE_ATTEMPT; [ $CONVENE_ATTEMPT = 1 ] || exec sleep 600")
    job.await_output("attempt 0", 3)
    os.kill(daemon_on("node1"), signal.SIGKILL)
    assert job.wait() == 0
    assert job.stdout.count("attempt 1") == 3 and "node1" in job.stderr


@pytest.mark.parametrize("words, status", [(("--timeout", 0.2, "sleep", 600), 124),
                                           (("no-such-program",), 127)])
def test_what_would_only_fail_again_is_not_restarted(words, status):
    result = run("-n", 1, "--max-restarts", 3, *words)
    assert result.returncode == status and "again" not in result.stderr
