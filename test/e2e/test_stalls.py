"""Looks at a job that nobody asked for: --stall-after, the notice, and the kept report."""
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import harness
import mpis
from harness import CONVENE, HOST_LIST, PYTHON, Background, convene, execute, pids_of, run, succeeds


def straggler():
    return ["-n", 6, "-H", HOST_LIST, harness.build_native("native/stuck.c"), "straggler"]


def is_looking():
    return bool(pids_of("convene-inspect"))


@pytest.mark.quick
def test_a_stall_ends_the_job_and_restarts_apply():
    result = run("--stall-after", 0.5, "--max-restarts", 1, "--report", "report.json", *straggler())
    assert result.returncode == 124 and result.stdout.count("ready") == 12
    assert result.stderr.count("convene: the job has made no progress for 0.5 s\n") == 2
    assert result.stderr.count("look at rank 5 on node2") == 2
    assert json.load(open("report.json"))["cause"]["kind"] == "stalled"


def test_a_stuck_job_is_reported_once_and_goes_on():
    launcher = Background("run", "--name", "app", "--stall-notice", 0.3, *straggler())
    launcher.await_output("convene:   stuck: rank 5 sleeps while ranks 0-4 wait")
    assert "stuck: " in succeeds(convene("why"))  # time enough for several more looks
    succeeds(convene("kill"))
    assert launcher.wait() == 143 and launcher.stderr.count("no progress") == 1
    assert "look at rank 5 on node2" in succeeds(convene("why", "app"))


def test_a_timeout_keeps_the_stacks_for_later():
    mpi = mpis.OPENMPI4
    result = run("-n", 3, "--name", "app", "--timeout", 6, mpi.build("mpi_deadlock.c"))
    assert result.returncode == 124 and "convene:   rank 2 in MPI_Recv\n" in result.stderr
    later = succeeds(convene("why", "app"))
    assert later.count("stuck: ") == 1 and "  from exchange_halo (mpi_deadlock.c:7)\n" in later
    kept = json.loads(succeeds(convene("why", "--stacks", "--json", "app")))
    assert kept["verdict"] == {"kind": "stuck", "ranks": [2]}
    assert [stack["ranks"] for stack in kept["stacks"]] == [[0, 1], [2]]


def test_work_input_and_a_stop_are_not_stalls():
    """Each outlasts a job that does stall, and that has a longer limit."""
    checkpoint = ("import os, time\nfile = open('checkpoint', 'wb', 0)\n"
                  "while not os.path.exists('done'): file.write(b'x'); time.sleep(0.05)")
    healthy = [Background("run", "-n", 1, "--stall-after", 1, *command, stdin=subprocess.PIPE)
               for command in [
                   ["sh", "-c", "until [ -e done ]; do :; done"],
                   [PYTHON, "-c", checkpoint],
                   ["sh", "-c", "head -n 1; exit"],
                   ["sh", "-c", "echo $$; kill -STOP $$"]]]
    healthy[3].await_output("\n")
    assert run("-n", 1, "--stall-after", 3, "bash", "-c",
               "exec > >(tee log); sleep 600; exit").returncode == 124
    open("done", "w").close()
    os.kill(int(healthy[3].stdout), signal.SIGCONT)
    for launcher in healthy:
        launcher.process.stdin.close()
    assert [(launcher.wait(), launcher.stderr) for launcher in healthy] == [(0, "")] * 4


def test_no_call_is_interrupted():
    result = run("-n", 1, "--stall-after", 2, harness.build("easily_disturbed.c"))
    assert (result.returncode, result.stdout) == (124, "")
    assert "rank 0 in sigtimedwait" in result.stderr


def test_no_call_comes_back_short():
    launcher = Background("run", "-n", 1, "--stall-after", 1, harness.build("bulk_calls.c"))
    launcher.await_output("ready")
    assert "making progress" in succeeds(convene("why"))
    open("done", "w").close()
    assert (launcher.wait(), launcher.stdout, launcher.stderr) == (0, "ready\n", "")


@pytest.mark.slurm
def test_the_last_minute_of_a_slurm_job_is_kept():
    command = " ".join(map(str, [CONVENE, "run", "-n", 6, *straggler()[4:]]))
    job = succeeds(execute("sbatch", "--parsable", "-N", 3, "--time", 1, "-o", "log", "--wrap",
                           f"exec {command}")).strip()
    harness.wait_until(lambda: os.path.exists("log") and "ready" in open("log").read())
    succeeds(execute("scontrol", "update", f"JobId={job}", "EndTime=now+30"))
    harness.wait_until(is_looking, "a look")
    # Slurm still shows a limit of one minute, and going by that the look would come after 30 s.
    assert succeeds(execute("squeue", "-h", "-j", job, "-o", "%M")).strip() < "0:28"
    assert re.search("^stuck: ", succeeds(convene("why", job)), re.MULTILINE)
    harness.wait_until(lambda: not is_looking(), "the look's end")
    succeeds(execute("scancel", job))
    harness.wait_until(lambda: not pids_of("convene"), "its end")
    assert "look at rank 5 on node2" in succeeds(convene("why", job))
    assert "rank 5 in " in open("log").read()


@pytest.mark.slurm
def test_the_last_look_waits_for_a_suspended_slurm_job():
    # Under salloc the root runs outside the job, and goes on asking Slurm for the time.
    os.mkdir("bin")
    Path("bin/squeue").write_text(f"""#!/bin/sh
        {shutil.which("squeue")} "$@" || exit
        case $* in *%e*) touch asked; esac""")
    Path("bin/squeue").chmod(0o755)
    launcher = Background("--quiet", "-N", 3, "--time", 1, CONVENE, "run", "-n", 6,
                          *straggler()[4:], program="salloc",
                          env={"PATH": f"{os.getcwd()}/bin:{os.environ['PATH']}"})
    launcher.await_output("ready")
    job = succeeds(execute("squeue", "-h", "-t", "running", "-o", "%A")).strip()
    succeeds(execute("scontrol", "update", f"JobId={job}", "EndTime=now+30"))
    succeeds(execute("scontrol", "suspend", job))
    harness.wait_until(lambda: os.path.exists("asked"))
    os.remove("asked")
    succeeds(execute("scontrol", "resume", job))
    harness.wait_until(lambda: os.path.exists("asked"), "a second question")
    harness.wait_until(is_looking, "a look")
    launcher_pid, = pids_of("convene")
    os.kill(launcher_pid, signal.SIGINT)
    assert launcher.wait() == 130
