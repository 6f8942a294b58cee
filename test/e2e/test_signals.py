"""Signals to the launcher, and job control."""
import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (CONVENE, HOST_LIST, PATIENCE, Background, build, daemon_on, processes,
                     wait_until)
from terminal import Terminal


def signal_loggers(*options):
    return ("run", "-H", HOST_LIST, "--ppn", 2, *options, build("signal_log.c"), "go")


def received(text):
    return sorted(int(part.partition(".")[0]) for part in text.split("got ")[1:])


def states_of(name, last_argument=""):
    states = []
    for pid in [pid for pid, its_name in processes().items() if its_name == name]:
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_text().endswith(last_argument + "\0"):
                states.append(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0])
    return states


@pytest.mark.parametrize("number, status", [
    pytest.param(signal.SIGINT, 130, marks=pytest.mark.quick), (signal.SIGTERM, 143),
    (signal.SIGHUP, 129), (signal.SIGQUIT, 131),
    pytest.param(signal.SIGUSR1, 0, marks=pytest.mark.quick), (signal.SIGUSR2, 0)])
def test_each_rank_gets_a_signal_once(number, status):
    job = Background(*signal_loggers("--grace", 600),
                     preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    job.await_output("ready", 6)
    job.signal(number)
    job.await_output(f"got {int(number)}.", 6)
    Path("go").touch()
    assert job.wait() == status
    assert [got for got in received(job.stdout) if got != signal.SIGCONT] == [number] * 6


def test_ctrl_c_reaches_each_rank_once_and_a_second_kills():
    with Terminal(CONVENE, *signal_loggers("--grace", 600)) as terminal:
        terminal.expect("ready", 6)
        terminal.type("\x03")
        terminal.expect("got 2.", 6)
        assert len(states_of("signal_log")) == 6
        terminal.type("\x03")
        assert terminal.wait() == 130
        assert received(terminal.screen).count(signal.SIGINT) == 6


def test_a_rank_has_time_to_save_by_default():
    job = Background("run", "-H", "node0,node1", "sh", "-c",
                     "trap 'sleep 5; echo saved; exit' TERM; echo ready; sleep 600 & wait")
    job.await_output("ready", 2)
    job.signal(signal.SIGTERM)
    assert job.wait() == 143 and job.stdout.count("saved") == 2


def test_under_slurm_the_grace_period_is_kill_wait_and_the_report_says_who_outlived_it():
    Path("slurm.conf").write_text("KillWait=600\nInclude site.conf\n#KillWait=700\n")
    Path("site.conf").write_text("MinJobAge=5 killwait=1  # seconds\n")
    job = Background("run", "-H", "node0:2", "--report", "report.json", "sh", "-c",
                     "[ $CONVENE_RANK = 0 ] || trap '' TERM; echo ready; exec sleep 600",
                     env={"SLURM_JOB_ID": "1", "SLURM_CONF": os.path.abspath("slurm.conf")})
    job.await_output("ready", 2)
    job.signal(signal.SIGTERM)
    assert job.wait(20) == 143
    ranks = json.loads(Path("report.json").read_text())["ranks"]
    assert [rank["outlived_grace"] for rank in ranks] == [False, True]


def test_nohup_is_respected():
    job = Background(CONVENE, *signal_loggers(), program="nohup")
    job.await_output("ready", 6)
    job.signal(signal.SIGHUP)
    job.signal(signal.SIGUSR1)
    job.await_output("got", 6)
    Path("go").touch()
    assert job.wait() == 0
    assert received(job.stdout) == [signal.SIGUSR1] * 6


@pytest.mark.parametrize("options, status", [((), 143), (("--timeout", 0.3), 124)])
def test_a_reader_that_is_stuck_does_not_keep_the_job_from_ending(options, status):
    job = subprocess.Popen([CONVENE, "run", "-H", "node0,node1", "--grace", "0.2",
                            *map(str, options), "yes"], stdin=subprocess.DEVNULL,
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if not options:
        job.stdout.read(1)
        job.terminate()
    assert job.wait(PATIENCE) == status


def test_ranks_stop_and_go_on_where_no_shell_looks_after_the_launcher():
    job = Background(*signal_loggers(), start_new_session=True,
                     preexec_fn=lambda: signal.signal(signal.SIGCONT, signal.SIG_IGN))
    job.await_output("ready", 6)
    job.signal(signal.SIGTSTP)
    wait_until(lambda: states_of("signal_log") == ["T"] * 6, "the ranks to stop")
    job.signal(signal.SIGCONT)
    Path("go").touch()
    assert job.wait() == 0


def test_job_control_in_an_interactive_shell():
    reader = "sh -c 'echo rank-$CONVENE_RANK; read word && echo \"<$word>\"; exec sleep 600'"
    with Terminal("bash", "--norc", "--noediting", "-i", env={"HISTFILE": "/dev/null"}) as shell:
        shell.type(f"{CONVENE} run -H node1,node0 --dead-after 2 {reader} &\n")
        shell.expect("rank-0")
        shell.expect("rank-1")
        # Keys that lie unread for a while, which a background reader would be stopped for.
        shell.type("sleep 0.3\njobs\n")
        shell.expect("Running")
        assert states_of("convene") != ["T"]

        shell.type("fg\nhello\n")
        shell.expect("<hello>")
        wait_until(lambda: len(states_of("sleep", "600")) == 2, "both ranks to sleep")
        shell.type("\x1a")
        shell.expect("Stopped")
        wait_until(lambda: states_of("sleep", "600") == ["T", "T"], "the ranks to stop")
        time.sleep(2.5)  # past --dead-after: stopped is not dead

        shell.type("fg\n")
        wait_until(lambda: states_of("sleep", "600") == ["S", "S"], "the ranks to go on")
        shell.type("\x03")
        shell.expect("interrupted by SIGINT")
        wait_until(lambda: "convene" not in processes().values(), "the launcher to end")
        shell.type("echo status-$?; exit\n")
        shell.expect("status-130")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_losing_the_launchers_own_daemon_names_the_host(number):
    job = Background("run", "-n", 2, "--dead-after", 2, "sh", "-c", "echo ready; exec sleep 600")
    job.await_output("ready", 2)
    os.kill(daemon_on("node0"), number)
    assert job.wait() == 125
    assert job.stderr.startswith("convene: lost the daemon on node0")
