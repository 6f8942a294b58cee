"""The verdict of `convene why` on real hangs and on healthy jobs."""
import contextlib
import json
import os
import re
import shutil
import signal

import pytest

import harness
import mpis
from harness import CONVENE, PEERS, PROGRAMS, TOP, convene, execute, run, succeeds

BAD_BATCH = [PEERS / "torch/bin/python", PROGRAMS / "bad_batch.py"]


def place_of(source, comment):
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [at for at, line in enumerate(lines, 1) if re.search(f"(//|#) {comment}$", line)]
    return f"{source}:{number}"


@contextlib.contextmanager
def running(ranks, *command, **options):
    launcher = harness.Background("run", "-n", ranks, *command, **options)
    try:
        launcher.await_output("ready", ranks)
        yield launcher
    finally:
        launcher.signal(signal.SIGTERM)
        launcher.wait()


def hang(mpi, case, *options):
    return running(3, *options, mpi.build("mpi_hangs.c", "-fopenmp", "-O2"), case, env=mpi.env)


def report():
    return json.loads(succeeds(convene("why", "--stacks", "--json")))


def lines_of_why(*job):
    return succeeds(convene("why", *job)).splitlines()[1:]


@pytest.mark.parametrize("mpi, hosts", [
    pytest.param(mpis.MPICH5, "node0", marks=pytest.mark.peer("mpich5"), id="shared memory"),
    pytest.param(mpis.OPENMPI4, "node0,node1,node2", id="tcp")])
def test_a_rank_that_makes_one_call_again_and_again_is_not_stuck(mpi, hosts):
    with hang(mpi, "healthy", "-H", hosts):
        assert lines_of_why()[0].startswith("making progress: ")


def test_the_rank_in_a_receive_is_blamed_while_the_rest_finalize():
    # The third host's report passes through the second.
    with hang(mpis.OPENMPI4, "receive", "-H", "node0,node1,node2", "--fanout", 1):
        lines = lines_of_why()
    place = place_of("mpi_hangs.c", "receive")
    assert lines[0].startswith("stuck: ")
    assert re.fullmatch(rf"look at rank 2 on node2 \(pid \d+\), in MPI_Recv at receive \({place}\)",
                        lines[1])
    assert "ranks 0-1 in MPI_Finalize" in lines


@pytest.mark.peer("mpich5")
def test_a_call_whose_frame_is_gone_is_still_named():
    with hang(mpis.MPICH5, "waitall"):
        found = report()
    assert found["verdict"] == {"kind": "stuck", "ranks": [2]}
    [frames] = [stack["frames"] for stack in found["stacks"] if stack["ranks"] == [2]]
    assert frames[:2] == [{"function": "MPI_Waitall", "place": ""}, {
        "function": "wait_for_all", "place": place_of("mpi_hangs.c", "waitall")}]


def test_a_stuck_openmp_thread_is_shown_and_idle_ones_are_not():
    with hang(mpis.MPICH4, "thread"):
        lines = lines_of_why()
    assert lines[0].startswith("stuck: ") and "look at rank 2 " in lines[1]
    assert [line for line in lines if "a thread" in line] == ["a thread of rank 2 in MPI_Recv"]


def test_an_exception_that_ends_in_mpi_finalize_is_quoted():
    script = ("from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()\nprint('ready')\n"
              "assert MPI.COMM_WORLD.rank == 0, 'no data'\nMPI.COMM_WORLD.recv(source=1)")
    with running(2, harness.PYTHON, "-c", script) as launcher:
        launcher.await_output("AssertionError")
        lines = lines_of_why()
    assert lines[0] == "stuck: rank 1 has raised an exception, and gone to MPI_Finalize"
    assert lines[3] == "| AssertionError: no data"


def test_the_straggler_is_named():
    with hang(mpis.OPENMPI4, "slow"):
        assert report()["verdict"] == {"kind": "straggler", "ranks": [2]}


def test_lambdas_keep_their_names_and_stripped_programs_get_offsets():
    program = harness.build("lambda_lock.cpp")
    succeeds(execute("strip", "-o", "stripped", program))
    with running(1, program, ":", "-n", 1, "./stripped") as launcher:
        launcher.await_output("ready", 2)
        text = "\n".join(lines_of_why())
    assert text.startswith("stuck: ranks 0-1 wait for a lock")
    assert re.search(r"from solver::step\(std::mutex&\)::\{lambda\(\)#2\}::operator\(\) "
                     r"\(lambda_lock.cpp:\d+\)", text), text
    assert re.search(r"from stripped\+0x[0-9a-f]+\n", text) and "??" not in text
    assert "cond" not in text


@pytest.mark.peer("torch")
@pytest.mark.peer("py-spy")
def test_a_python_hang_is_traced_to_its_line():
    path = {"PATH": f"{PEERS}/py-spy/bin:{os.environ['PATH']}"}
    with running(3, "-H", "node1:2,node2", *BAD_BATCH, "sleep", env=path):
        lines = lines_of_why()
    assert lines[0] == "stuck: rank 1 sleeps while ranks 0,2 wait"
    assert lines[1].endswith(f"at load_batch ({place_of('bad_batch.py', 'sleep')})")
    assert "ranks 0,2 in all_reduce" in lines


@pytest.mark.quick
def test_without_py_spy_the_report_says_how_to_get_it():
    assert shutil.which("py-spy") is None
    with running(1, harness.PYTHON, "-c", "import time; print('ready'); time.sleep(600)"):
        lines = lines_of_why()
    assert lines[0].startswith("cannot tell: ") and "pip install py-spy" in lines[-1]


@pytest.mark.peer("torch")
def test_the_rank_that_failed_first_is_named_though_it_exits_last():
    result = run("-n", 3, "-H", "node1:2,node2", *BAD_BATCH, "raise", timeout=300)
    own = [line for line in result.stderr.splitlines() if line.startswith("convene: ")]
    assert result.returncode == 1 and re.match(r"convene: rank 1 on node1 .* status 1", own[0])
    assert own[1].endswith("in load_batch") and own[2].endswith("| ValueError: batch 1 is damaged")
    assert re.search(r"also, ranks? [02,]+ on .* failed after losing contact", own[3])


@pytest.mark.quick
def test_a_bystander_is_the_cause_if_no_other_rank_fails():
    result = run("-n", 2, "sh", "-c", "echo Connection closed by peer >&2; exit 3")
    assert result.returncode == 3 and "convene:   | Connection closed by peer\n" in result.stderr


def test_stacks_are_read_where_only_ancestors_may_trace():
    """One rank is the program itself, and one has it under a wrapper."""
    program = harness.build("lambda_lock.cpp")
    script = f"""
        {CONVENE} run -n 1 {program} : -n 1 sh -c '{program}; exit' >out &
        until [ "$(grep -c ready out)" = 2 ]; do sleep 1; done
        head -c0 /proc/$(pgrep -n lambda_lock)/mem 2>/dev/null && exit 9
        {CONVENE} why --stacks --json && {CONVENE} status --json"""
    result = execute(TOP / "contrib/softroce", "sh", "-c",
                     'echo 1 >/proc/sys/kernel/yama/ptrace_scope && exec "$@"', "sh", "setpriv",
                     "--bounding-set=-sys_ptrace", "sh", "-c", script, timeout=600)
    assert result.returncode == 0, result
    why, status = map(json.loads, result.stdout.splitlines())
    assert why["verdict"] == {"kind": "stuck", "ranks": [0, 1]}, why
    assert [rank["state"] for rank in status["ranks"]] == ["sleeping"] * 2
