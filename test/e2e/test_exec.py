"""convene exec, convene debug, and Python's breakpoint()."""
import json
import os
import signal

import pytest

import harness
from harness import CONVENE, HOST_LIST, PYTHON, Background, convene, run, succeeds, wait_until
from terminal import Terminal


@pytest.fixture
def app():
    os.mkdir("work")
    launcher = Background("run", "--name", "app", "-H", HOST_LIST, "--fanout", 1, "--wdir", "work",
                          "-x", "WORD=it's", "sh", "-c", "echo ready; exec sleep 600")
    launcher.await_output("ready", 3)
    yield launcher
    assert launcher.process.poll() is None, launcher.stderr
    launcher.signal(signal.SIGTERM)
    launcher.wait()


@pytest.mark.quick
def test_a_command_runs_beside_its_rank(app):
    pid = json.loads(succeeds(convene("status", "--json")))["ranks"][2]["pid"]
    script = 'echo $(hostname) $(pwd) $CONVENE_RANK $WORD $CONVENE_PID "$1"; echo e >&2; exit 7'
    result = convene("exec", "app", 2, "sh", "-c", script, "sh", "$(a b)")
    assert (result.returncode, result.stdout, result.stderr) == (
        7, f"node2 {os.getcwd()}/work 2 it's {pid} $(a b)\n", "e\n")
    data = os.urandom(3_000_000)
    assert convene("exec", "app", 2, "cat", input=data, text=False).stdout == data


@pytest.mark.parametrize("words, status, says", [
    (["app", 3, "true"], 125, "has no rank '3': it has ranks 0-2"),
    (["app", 1], 125, "give a job, a rank and a command"),
    (["app", 1, "no-such"], 127, "cannot run no-such on node1: not found")])
def test_a_mistake_is_named(app, words, status, says):
    result = convene("exec", *words)
    assert result.returncode == status and says in result.stderr


def test_the_command_ends_with_its_caller(app):
    caller = Background("exec", "app", 1, "sh", "-c", "echo $$; exec tail -f /dev/null")
    caller.await_output("\n")
    caller.signal(signal.SIGKILL)
    caller.wait()
    wait_until(lambda: int(caller.stdout) not in harness.processes())


def test_ctrl_c_and_resizing_reach_the_command(app):
    script = "trap 'stty size' WINCH; trap 'echo caught; exit 4' INT; tty; sleep 600 & wait; wait"
    with Terminal(CONVENE, "exec", "app", 2, "sh", "-c", script) as terminal:
        terminal.expect("/dev/pts/")
        terminal.resize(33, 111)
        terminal.expect("33 111")
        terminal.type("\x03")
        assert terminal.wait() == 4 and "caught" in terminal.screen


def test_ctrl_c_breaks_into_gdb(app):
    with Terminal(CONVENE, "debug", "app", 2, "-nx", "-iex", "set debuginfod enabled off",
                  env={"TERM": "dumb"}) as terminal:
        terminal.expect("(gdb) ")
        terminal.type("continue\r")
        terminal.expect("Continuing.")
        wait_until(lambda: "stopped" not in succeeds(convene("status")))
        terminal.type("\x03")
        terminal.expect("(gdb) ", 2)
        terminal.type("detach\rquit\r")
        assert terminal.wait() == 0 and "nanosleep" in terminal.screen


def test_a_breakpoint_on_any_rank_can_be_reached():
    command = ["-H", HOST_LIST, PYTHON, "-c",
               "import os\nrank = os.environ['RANK']\nif rank == '2': breakpoint()\nos.getpid()"]
    assert "run the job from a terminal with `--stdin 2`" in run(*command).stderr
    with Terminal(CONVENE, "run", "--stdin", 2, *command) as terminal:
        terminal.expect("(Pdb) ")
        terminal.type("p rank * 3\nc\n")
        assert terminal.wait() == 0 and "'222'" in terminal.screen
        assert "convene:" not in terminal.screen
