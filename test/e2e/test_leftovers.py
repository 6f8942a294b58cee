"""Processes that outlive their rank. The fixture in conftest.py checks that none stays."""
import hashlib
import lzma
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
from faults import pool_on
from harness import PROGRAMS, Background, pids_of, run, wait_until

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.02; done"
ENDED = r"convene: ended what the ranks left running on node\d: {} \(pid \d+\)\n"


@pytest.mark.quick
def test_work_that_outlives_a_successful_rank_is_waited_for():
    data = hashlib.shake_128().digest(200_000)
    Path("data").write_bytes(data)
    job = Background("run", "-H", "node1", "bash", "-c", f"""
        cat data > >(cat >all; {WAIT_FOR_GO}; xz <all >out.xz)
        ({WAIT_FOR_GO}; cp data silent) >/dev/null 2>&1 &
        setsid sh -c '{WAIT_FOR_GO}; sleep 0.5; echo own session' &""")
    job.await_output("waiting up to 30 s for what the ranks left running on node1: bash (pid")
    Path("go").touch()
    assert (job.wait(), job.stdout) == (0, "own session\n") and "ended" not in job.stderr
    assert lzma.decompress(Path("out.xz").read_bytes()) == Path("silent").read_bytes() == data


def test_the_filter_behind_a_failed_rank_finishes_its_file():
    result = run("-H", "node1", "bash", "-c",
                 "exec > >(sleep 3.3; xz >log.xz); echo traceback; exit 3")
    assert result.returncode == 3 and "ended" not in result.stderr
    assert lzma.decompress(Path("log.xz").read_bytes()) == b"traceback\n"


@pytest.mark.parametrize("wrapper", ['exec > >(tee log); exec "$@"', '"$@" | tee log'])
def test_a_rank_that_logs_through_tee_can_save_after_sigterm(wrapper):
    job = Background("run", "-n", 1, "bash", "-c", wrapper, "-", "sh", "-c", """
        trap 'sleep 0.2; echo saved; exit' TERM; echo ready; while :; do sleep 0.02; done""")
    job.await_output("ready")
    job.signal(signal.SIGTERM)
    assert job.wait() == 143 and "ended" not in job.stderr
    assert job.stdout == Path("log").read_text() == "ready\nsaved\n"


def test_a_filter_that_a_slow_reader_holds_up_is_not_ended():
    job = subprocess.Popen(
        [harness.CONVENE, "run", "-n", "1", "--grace", "1", "sh", "-c",
         "head -c 5000000 /dev/zero &"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.PIPE)
    time.sleep(2)
    output, errors = job.communicate(timeout=harness.PATIENCE)
    assert (job.returncode, len(output), errors) == (0, 5_000_000, b"")


def test_a_process_that_ignores_sigterm_and_ends_by_itself_is_not_named():
    result = run("-n", 1, "sh", "-c", "trap '' TERM; sleep 0.5 & exit 3")
    assert result.returncode == 3 and "ended" not in result.stderr


def test_what_outlives_the_grace_period_is_named():
    result = run("-H", "node1", "--grace", 0.5, "sh", "-c", "sleep 600 &")
    assert result.returncode == 0
    assert re.fullmatch(ENDED.format("sleep") + "convene: +--grace .*\n", result.stderr)


@pytest.mark.parametrize("status", [0, 3])
def test_a_detached_process_is_named_and_not_waited_for(status):
    result = run("-H", "node1", "--grace", 600, "sh", "-c", f"""
        setsid sh -c 'touch set; exec sleep 600' >/dev/null 2>&1 &
        until [ -e set ]; do sleep 0.01; done; sleep 0.2; exit {status}""")
    assert result.returncode == status and re.search(ENDED.format("sleep"), result.stderr)


def test_ctrl_c_does_not_wait_for_what_a_shell_has_shielded_from_it():
    Path("nap").symlink_to("/bin/sleep")
    job = Background("run", "-n", 1, "--grace", 600, "sh", "-c", "./nap 600 & wait",
                     preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: pids_of("nap"))
    job.signal(signal.SIGINT)
    assert job.wait() == 130 and re.search(ENDED.format("nap"), job.stderr)


def test_a_helper_gets_the_chance_to_clean_up_after_sigterm():
    job = Background("run", "-n", 1, "bash", "-c", """
        exec 9> >(exec setsid sh -c 'echo ready; cat; sleep 1; touch cleaned'); exec sleep 600""")
    job.await_output("ready")
    job.signal(signal.SIGTERM)
    assert job.wait() == 143 and Path("cleaned").exists() and "ended" not in job.stderr


@pytest.mark.peer("torch")
def test_torch_shm_manager_removes_its_files_even_after_sigkill():
    job = Background("run", "-n", 1, "--grace", 0, "sh", "-c", 'exec "$@" 2>log', "-",
                     harness.PEERS / "torch/bin/python", PROGRAMS / "shared_tensors.py")
    job.await_output("ready")
    assert list(Path("/dev/shm").glob("torch_*"))
    job.signal(signal.SIGTERM)
    assert job.wait() == 143 and not list(Path("/dev/shm").glob("torch_*"))


def test_a_process_that_hides_its_job_ends_with_it_on_a_busy_pool():
    hide = """setsid env -i perl -e '$0 = "NAME"; sleep 600' >/dev/null 2>&1 &"""
    with pool_on("node0:2") as pool:
        other = Background("run", *pool, "-n", 1, "sh", "-c",
                           f"({hide.replace('NAME', 'theirs')}); {WAIT_FOR_GO}")
        wait_until(lambda: pids_of("theirs"))
        result = run(*pool, "-n", 1, "sh", "-c", hide.replace("NAME", "ours") +
                     " until grep -qsx ours /proc/$!/comm; do sleep 0.02; done")
        assert result.returncode == 0 and re.fullmatch(ENDED.format("ours"), result.stderr)
        assert not pids_of("ours") and pids_of("theirs")
        Path("go").touch()
        assert other.wait() == 0
