"""The ranks' standard input, output and error."""
import collections
import hashlib
import os
import random
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness import (CONVENE, HOST_LIST, PATIENCE, PYTHON, Background, build, execute, processes,
                     run, succeeds, wait_until)
from terminal import Terminal

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.02; done"


@pytest.mark.quick
def test_output_and_error_stay_apart():
    result = run("-H", "node1:2", "--label", "sh", "-c", "echo out; printf err >&2")
    assert sorted(result.stdout.splitlines(True)) == ["[0] out\n", "[1] out\n"]
    assert sorted(result.stderr.splitlines(True)) == ["[0] err\n", "[1] err\n"]


@pytest.mark.parametrize("label", [False, pytest.param(True, marks=pytest.mark.quick)])
@pytest.mark.parametrize("count, length, piece", [(1000, 300, 70), (4, 2_500_000, 50_000)])
def test_lines_written_in_pieces_are_not_torn(label, count, length, piece):
    result = run("-H", HOST_LIST, "--ppn", 3, *(["--label"] if label else []),
                 build("lines_in_pieces.c"), count, length, piece, stderr=subprocess.STDOUT)
    assert result.returncode == 0
    whole = {(f"[{rank}] " if label else "") + chr(ord("a") + rank) * length: rank
             for rank in range(9)}
    seen = collections.Counter(whole.get(line, "torn") for line in result.stdout.splitlines())
    assert seen == {rank: count for rank in range(9)}


def test_lines_that_libc_cuts_at_a_full_buffer_are_not_torn():
    lines = succeeds(run("-H", "node0:2,node1:2", build("slow_lines.c"))).splitlines()
    assert sorted(lines) == [
        f"rank {rank} line {line:03}: the quick brown fox jumps over the lazy dog"
        for rank in range(4) for line in range(200)]


def test_a_line_that_ends_an_uneven_block_waits_for_its_rest():
    Path("block").write_text("x" * 8190 + "\nthe start")
    job = Background("run", "--label", "-n", 1, "sh", "-c",
                     f"sleep 0.2; cat block; {WAIT_FOR_GO}; echo ' and the rest'",
                     ":", "-n", 1, "sh", "-c", WAIT_FOR_GO)
    job.await_output("x\n")
    time.sleep(0.3)
    assert "the start" not in job.stdout
    Path("go").touch()
    assert job.wait() == 0 and job.stdout.endswith("[0] the start and the rest\n")


def test_a_prompt_after_much_text_shows():
    Path("block").write_text("x" * 8190 + "\nagreed? ")
    job = subprocess.Popen([CONVENE, "run", "-n", "1", "--timeout", str(PATIENCE), "sh", "-c",
                            "cat block; read answer; echo $answer"],
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert job.stdout.read(8199).endswith(b"agreed? ")
    job.stdin.write(b"yes\n")
    job.stdin.close()
    assert (job.stdout.read(), job.wait(PATIENCE)) == (b"yes\n", 0)


@pytest.mark.parametrize("hosts", ["node0:2", "node0:1,node1:2"])
def test_lines_of_200_mb_are_not_mixed(hosts):
    job = subprocess.Popen([CONVENE, "run", "-H", hosts, build("lines_in_pieces.c"), "1",
                            "200000000", "1000000"], stdin=subprocess.DEVNULL,
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    letters = []
    while first := job.stdout.read(1_000_000):
        assert first == first[:1] * 1_000_000
        assert all(job.stdout.read(1_000_000) == first for _ in range(199))
        assert job.stdout.read(1) == b"\n"
        letters.append(first[:1])
    assert job.wait(PATIENCE) == 0
    assert sorted(letters) == [b"a", b"b", b"c"][:2 if hosts == "node0:2" else 3]


def test_several_progress_bars_show_and_leave_lines_whole():
    bar = 'until [ -e go ]; do printf "\\rbar $CONVENE_RANK"; sleep 0.05; done'
    job = Background("run", "-n", 3, "sh", "-c", bar, ":", "-n", 1, "sh", "-c",
                     "until [ -e drawn ]; do sleep 0.02; done; "
                     "for i in 1 2 3; do echo news; sleep 0.1; done")
    for rank in range(3):
        job.await_output(f"bar {rank}")
    Path("drawn").touch()
    job.await_output("news", 3)
    Path("go").touch()
    assert job.wait() == 0
    assert set(job.stdout.splitlines()) - {""} == {"bar 0", "bar 1", "bar 2", "news"}


def test_what_python_prints_shows_at_once_and_survives_another_ranks_failure():
    job = Background("run", "-n", 2, PYTHON, "-S", "-c", """if True:
        import os, time
        print("step of", os.environ["CONVENE_RANK"])
        while os.environ["CONVENE_RANK"] == "0" or not os.path.exists("go"):
            time.sleep(0.02)
        os._exit(3)""")
    job.await_output("step", 2)
    Path("go").touch()
    assert job.wait() == 3
    assert sorted(job.stdout.splitlines()) == ["step of 0", "step of 1"]


@pytest.mark.quick
def test_a_prompt_shows_without_a_newline_and_silences_nobody():
    job = Background("run", "--label", "-n", 1, "sh", "-c",
                     f"printf 'name? '; {WAIT_FOR_GO}; echo thanks", ":", "-n", 1, "sh", "-c",
                     "until [ -e asked ]; do sleep 0.02; done; echo meanwhile")
    job.await_output("name? ")
    Path("asked").touch()
    job.await_output("meanwhile")
    Path("go").touch()
    assert job.wait() == 0
    assert job.stdout == "[0] name? \n[1] meanwhile\n[0] thanks\n"


@pytest.mark.quick
def test_binary_data_passes_byte_for_byte():
    data = random.Random(1).randbytes(3_000_000) + b"\r\n\0\x1b no newline"
    assert succeeds(run("-H", "node1", "cat", input=data, text=False)) == data


def test_printf_lines_show_at_once_on_a_terminal():
    with Terminal(CONVENE, "run", "-H", "node0,node1", build("print_and_wait.c"), "go") as terminal:
        terminal.expect("a line, to a terminal\r\n", 2)
        Path("go").touch()
        assert terminal.wait() == 0
        assert "\r\r" not in terminal.screen


def test_a_rank_can_hold_a_dialogue_on_a_terminal():
    with Terminal(CONVENE, "run", "-H", "node1", "sh", "-c",
                  'printf "name? "; read name; echo "hello $name"; cat; echo bye') as terminal:
        terminal.expect("name? ")
        terminal.type("you\n")
        terminal.expect("hello you")
        terminal.type("\x04")
        assert terminal.wait() == 0
        assert terminal.screen.endswith("name? you\r\nhello you\r\nbye\r\n")


def test_no_terminal_codes_reach_a_file():
    with Terminal("sh", "-c", '"$@" >file', "-", CONVENE, "run", "-H", "node0,node1",
                  build("print_and_wait.c")) as terminal:
        assert terminal.wait() == 0
    assert Path("file").read_bytes() == b"a line, to something else\n" * 2


@pytest.mark.quick
@pytest.mark.parametrize("option, readers", [
    ((), {0}), (("--stdin", 2), {2}), (("--stdin", "all"), {0, 1, 2, 3}),
    (("--stdin", "none"), ())])
def test_who_reads_standard_input(option, readers):
    result = run("-H", "node0:2,node1:2", "--label", *option, "wc", "-c", input="x" * 3_000_000)
    assert sorted(succeeds(result).splitlines()) == [
        f"[{rank}] {3_000_000 if rank in readers else 0}" for rank in range(4)]


def test_200_mb_reach_a_remote_rank_whole():
    data = random.Random(2).randbytes(1_000_003) * 200
    result = run("-H", "node2", "md5sum", input=data, text=False, timeout=3 * PATIENCE)
    assert succeeds(result).split()[0].decode() == hashlib.md5(data).hexdigest()


def test_input_that_nobody_reads_holds_nothing_up():
    with open("/dev/zero") as endless:
        result = run("-H", "node0,node1", "--stdin", "all", "-n", 1, "true", ":",
                     "-n", 1, "sh", "-c", "head -c 5000000 | wc -c", stdin=endless)
    assert succeeds(result) == "5000000\n"


def test_a_rank_that_ends_before_the_others_have_started_does_not_hold_up_their_input():
    reader = '[ $CONVENE_RANK != 100 ] || head -c 5000000 | wc -c'
    with open("/dev/zero") as endless:
        result = run("-H", "node0:1,node1:100", "--stdin", "all", "sh", "-c", reader, stdin=endless)
    assert succeeds(result) == "5000000\n"


@pytest.mark.parametrize("source", ["cat list | {}", "{} <list"])
def test_a_job_that_does_not_read_leaves_its_input_to_the_loop_around_it(source):
    Path("list").write_text("a\nb\nc\nd\nread by the job\n")
    loop = """while read word; do "$0" run -H node0,node1 --stdin 1 sh -c "
        case $word in b) exec <&-; sleep 0.1;; c) sleep 0.1;; d) cat;; esac
        [ \\$CONVENE_RANK = 0 ] || echo $word"; done"""
    result = execute("sh", "-c", source.format(loop), CONVENE)
    assert succeeds(result) == "a\nb\nc\nread by the job\nd\n"


def test_input_that_cannot_be_read_is_a_failure():
    result = execute("sh", "-c", 'exec "$0" run -n 1 cat </', CONVENE)
    assert result.returncode == 125 and "cannot read standard input" in result.stderr


@pytest.mark.quick
@pytest.mark.threads
def test_a_reader_that_leaves_ends_the_job_quietly():
    result = execute("bash", "-c", '"$@" | head -1; echo ${PIPESTATUS[0]}', "-",
                     CONVENE, "run", "-H", HOST_LIST, "yes")
    assert succeeds(result) == "y\n141\n"


def test_a_standard_output_that_was_left_non_blocking_loses_nothing():
    result = run("-n", 2, "head", "-c", 3_000_000, "/dev/zero",
                 preexec_fn=lambda: os.set_blocking(1, False))
    assert len(succeeds(result)) == 6_000_000


def figure(pid, file, name):
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name))


def pids_named(prefix):
    return [pid for pid, name in processes().items() if name.startswith(prefix)]


def test_1_gb_into_a_slow_reader_slows_the_ranks_and_keeps_memory_flat():
    each = 250_000_000
    Path("line").write_text(("x" * 99 + "\n") * 10_000)
    job = subprocess.Popen([CONVENE, "run", "-H", "node0:3,node1:1", "sh", "-c",
                            f"cat {'line ' * (each // 1_000_000)}; {WAIT_FOR_GO}"],
                           stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, bufsize=0)
    wait_until(lambda: len(pids_named("cat")) == 4, "the ranks")
    history = collections.deque(maxlen=15)

    def stalled():
        history.append(sum(figure(pid, "io", "wchar") for pid in pids_named("cat")))
        return len(history) == history.maxlen and history[0] == history[-1] > 0
    wait_until(stalled, "the ranks to stall")
    assert history[-1] < 50_000_000

    left, buffer = 4 * each, bytearray(1 << 20)
    while left > 0:
        count = job.stdout.readinto(buffer)
        assert count > 0
        left -= count
    peaks = [figure(pid, "status", "VmHWM") for pid in pids_named("convene")]
    Path("go").touch()
    assert (left, job.stdout.read(), job.wait(PATIENCE)) == (0, b"", 0)
    assert max(peaks) < 50_000


@pytest.mark.quick
@pytest.mark.parametrize("command", [("echo", "little"), ("yes",)])
def test_a_full_disk_is_a_failure(command):
    with open("/dev/full", "w") as full:
        result = run("-H", HOST_LIST, *command, stdout=full)
    assert result.returncode == 125
    assert re.fullmatch("convene: cannot write the job's output to standard output: "
                        "No space left on device\n"
                        r"convene: dropped \d+ bytes meant for standard output: a write failed\n",
                        result.stderr)


def test_a_full_disk_under_the_output_directory_names_the_file():
    os.mkdir("small")
    result = execute("unshare", "--mount", "sh", "-c",
                     'mount -t tmpfs -o size=64k none small && exec "$@"', "-",
                     CONVENE, "run", "-n", 1, "--output", "small", "yes")
    assert result.returncode == 125 and "small/0.out: No space left" in result.stderr


def time_out_after_writing(size, grace):
    return subprocess.Popen(
        [CONVENE, "run", "-n", "1", "--timeout", "1", "--grace", grace, "sh", "-c",
         f"head -c {size} /dev/zero; touch written; exec sleep 600"], bufsize=0,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize("step", [4096, 16])
def test_a_reader_that_still_reads_gets_everything_after_a_timeout(step):
    job = time_out_after_writing(2_000_000, "0")
    got = 0
    for _ in range(75):
        got += len(job.stdout.read(step))
        time.sleep(0.04)
    assert got + len(job.stdout.read()) == 2_000_000
    assert job.wait(PATIENCE) == 124 and b"dropped" not in job.stderr.read()


def test_what_a_stuck_reader_did_not_take_is_counted():
    job = time_out_after_writing(2_000_000, "0.2")
    assert job.wait(PATIENCE) == 124 and Path("written").exists()
    dropped = re.search(rb"dropped (\d+) bytes meant for standard output: none could be written",
                        job.stderr.read())
    assert int(dropped[1]) + len(job.stdout.read()) == 2_000_000


def test_time_stamps_go_before_labels():
    before = time.time()
    result = run("-n", 1, "--timestamps", "--label", "printf", "a\\nb\\n", env={"TZ": "UTC0"})
    lines = [line.split(" ", 1) for line in succeeds(result).splitlines()]
    assert [rest for _, rest in lines] == ["[0] a", "[0] b"]
    for stamp, _ in lines:
        assert before - 1 < datetime.fromisoformat(stamp + "+00:00").timestamp() <= time.time()


def files_in(directory):
    return {path.name: path.read_text() for path in Path(directory).iterdir()}


def test_tee_shows_what_the_files_get():
    result = run("-H", "node1", "--output", "d", "--tee", "sh", "-c", "seq 1000000; echo e >&2")
    numbers = "".join(f"{number}\n" for number in range(1, 1000001))
    assert (result.returncode, result.stderr) == (0, "e\n") and result.stdout == numbers
    assert files_in("d") == {"0.out": numbers, "0.err": "e\n"}


@pytest.mark.parametrize("job", [
    ("-n", 2, "./typo"), ("--keep-going", "-n", 2, "./typo"), ("--wdir", "nowhere", "true"),
    ("-H", "node0,node1", "-n", 1, "echo", "new", ":", "-n", 1, "./typo")])
def test_a_job_that_does_not_start_leaves_earlier_files_whole(job):
    succeeds(run("-n", 3, "--output", "d", "sh", "-c", "echo result; echo remark >&2"))
    before = files_in("d")
    result = run("--output", "d", *job)
    assert result.returncode != 0 and "remark" not in result.stderr
    assert files_in("d") == before and len(before) == 6


@pytest.mark.parametrize("status", [0, 1])
def test_no_file_of_a_larger_job_passes_for_new(status):
    succeeds(run("-n", 4, "--output", "d", "echo", "old"))
    for name in ("job2.0.out", "4711.out", "notes"):
        Path("d", name).write_text("kept")
    assert run("-n", 1, "--output", "d", "sh", "-c", f"exit {status}").returncode == status
    assert files_in("d") == {"0.out": "", "0.err": "", "4711.out": "kept", "notes": "kept"}


def test_an_index_that_is_run_again_replaces_only_its_own_files():
    assert run("--array", "1-2", "--output", "d", "echo", "old").returncode == 0
    assert run("--array", "2", "--output", "d", "echo", "new").returncode == 0
    assert files_in("d") == {"1.0.out": "old\n", "1.0.err": "", "2.0.out": "new\n", "2.0.err": ""}


def test_files_of_an_array_and_of_a_plain_job_do_not_pass_for_each_other():
    succeeds(run("-n", 2, "--output", "d", "echo", "old"))
    assert run("--array", "1", "--output", "d", "echo", "array").returncode == 0
    assert files_in("d") == {"1.0.out": "array\n", "1.0.err": ""}
    result = run("-n", 1, "--output", "d", "true")
    assert result.returncode == 0 and "d/1.0.out and its like are an earlier" in result.stderr


def test_a_second_job_in_one_directory_is_refused():
    first = Background("run", "-n", 1, "--output", "d", "--tee", "sh", "-c",
                       f"echo first; {WAIT_FOR_GO}")
    first.await_output("first")
    second = run("-n", 1, "--output", "d/../d", "echo", "second")
    Path("go").touch()
    assert second.returncode == 125 and "another job, started on node0, is" in second.stderr
    assert first.wait() == 0 and files_in("d") == {"0.out": "first\n", "0.err": ""}


@pytest.mark.quick
def test_output_goes_to_fresh_files_for_each_rank():
    os.makedirs("a/b")
    Path("a/b/0.err").write_text("from an earlier run")
    script = 'printf "out $CONVENE_RANK"; [ $CONVENE_RANK = 0 ] || echo err >&2'
    assert succeeds(run("-H", "node0,node1", "--output", "a/b", "sh", "-c", script)) == ""
    assert files_in("a/b") == {"0.out": "out 0", "0.err": "", "1.out": "out 1", "1.err": "err\n"}
